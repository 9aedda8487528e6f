// Says what has changed since the base, as internal/output/compare does.

import { percent, quantity } from "./text.js";
/** @import { Scale } from "./profile.js" */
/** @import { Box, Tree } from "./tree.js" */

/** Weights in the base and in the new profile. @typedef {[number, number]} Pair */

export class Measure {
  /** @param {Scale} scale @param {Pair} wholes @param {boolean} byShare Whether shares, and not amounts, give colours and ranks. */
  constructor(scale, wholes, byShare) {
    this.scale = scale;
    this.wholes = wholes;
    this.byShare = byShare || !scale.hasAmounts;
  }

  /** @param {number} base @param {number} now */
  growth(base, now) {
    return now * this.scale.now.amount - base * this.scale.base.amount;
  }

  /** The most growth, either way, that sampling can explain. @param {number} base @param {number} now */
  noise(base, now) {
    const { scale } = this;
    return scale.sigmas * Math.sqrt(base * scale.base.variance + now * scale.now.variance);
  }

  /** @param {number} base @param {number} now */
  points(base, now) {
    return 100 * (now / (this.wholes[1] || 1) - base / (this.wholes[0] || 1));
  }

  /** Returns a number from -1, for what has gone, to 1, for what is new. Noise is 0. @param {Pair} pair */
  strength([base, now]) {
    if (this.byShare) return this.points(base, now) / (Math.max(-this.points(base, 0), this.points(0, now)) || 1);
    const growth = this.growth(base, now);
    return Math.abs(growth) <= this.noise(base, now) ? 0 : growth / Math.max(-this.growth(base, 0), this.growth(0, now));
  }

  /** @param {Pair} pair */
  spellGrowth([base, now]) {
    const growth = this.growth(base, now);
    if (Math.abs(growth) < 0.5) return "0";
    return `${Math.abs(growth) <= this.noise(base, now) ? "~" : ""}${growth < 0 ? "−" : "+"}${quantity(Math.abs(growth), this.scale.unit)}`;
  }

  /** @param {Pair} pair */
  spellPoints([base, now]) {
    const points = this.points(base, now);
    return `${points < 0 ? "−" : "+"}${Math.abs(points).toFixed(1)} points`;
  }

  /** @param {Pair} pair */
  spell(pair) {
    return this.byShare ? this.spellPoints(pair) : this.spellGrowth(pair);
  }

  /** @param {Pair} pair */
  describeAmounts([base, now]) {
    const before = -this.growth(base, 0);
    const growth = this.growth(base, now);
    const noise = this.noise(base, now);
    const parts = [`from ${quantity(before, this.scale.unit)} to ${quantity(before + growth, this.scale.unit)}`];
    if (before) parts.push(`${growth < 0 ? "−" : "+"}${Math.abs((100 * growth) / before).toFixed(1)}% ± ${((100 * noise) / before).toFixed(1)}%`);
    if (growth && Math.abs(growth) <= noise) parts.push("which sampling noise can explain");
    return parts.join(", ");
  }

  /** @param {Pair} pair */
  describeShares([base, now]) {
    return `from ${percent(base, this.wholes[0])} to ${percent(now, this.wholes[1])}`;
  }
}

/** Matches the boxes of a flame graph with those of the other profile, by the names on the way to them. */
export class Comparison {
  /** @param {Tree} shown @param {Tree} other @param {boolean} showsBase @param {Measure} measure */
  constructor(shown, other, showsBase, measure) {
    this.shown = shown;
    this.other = other;
    this.showsBase = showsBase;
    this.measure = measure;
    /** @type {Map<Box, Box | undefined>} */
    this.twins = new Map([[shown.root, other.root]]);
  }

  /** @param {Box} box */
  twinOf(box) {
    const unmatched = [];
    for (let at = box; at.parent && !this.twins.has(at); at = at.parent) unmatched.push(at.parent);
    for (const parent of unmatched.reverse()) {
      const twin = this.twins.get(parent);
      const byFunction = new Map((twin ? this.other.childrenOf(twin) : []).map((child) => [child.func, child]));
      for (const child of this.shown.childrenOf(parent)) this.twins.set(child, byFunction.get(child.func));
    }
    return this.twins.get(box);
  }

  /** @param {Box} box @returns {Pair} */
  pairOf(box) {
    const other = this.twinOf(box)?.total ?? 0;
    return this.showsBase ? [box.total, other] : [other, box.total];
  }
}
