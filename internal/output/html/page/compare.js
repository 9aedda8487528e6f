// Matches the boxes of a flame graph with those of another profile, by the names on the way to them.

class Comparison {
  /** @param {Tree} shown @param {Tree} other @param {boolean} showsBase */
  constructor(shown, other, showsBase) {
    this.shown = shown;
    this.other = other;
    this.showsBase = showsBase;
    /** @type {Map<Box, Box | undefined>} */
    this.twins = new Map([[shown.root, other.root]]);
  }

  /** @param {Box} box */
  twinOf(box) {
    const unmatched = [];
    for (let at = box; at.parent && !this.twins.has(at); at = at.parent) unmatched.push(at.parent);
    for (const parent of unmatched.reverse()) {
      const twin = this.twins.get(parent);
      const named = new Map((twin ? this.other.childrenOf(twin) : []).map((child) => [child.func.name, child]));
      for (const child of this.shown.childrenOf(parent)) this.twins.set(child, named.get(child.func.name));
    }
    return this.twins.get(box);
  }

  /** Returns a box's share of the base, and of the new profile. @param {Box} box */
  shares(box) {
    const shares = [(this.twinOf(box)?.total ?? 0) / (this.other.root.total || 1), box.total / (this.shown.root.total || 1)];
    return this.showsBase ? shares.reverse() : shares;
  }

  /** Returns a number from -1, for a box that has gone, to 1, for one that is new. @param {Box} box */
  change(box) {
    const [base, now] = this.shares(box);
    return (now - base) / (Math.max(base, now) || 1);
  }
}
