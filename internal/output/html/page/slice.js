// The part of a profile that the user has chosen. Every view shows the same one.

import { EXACT } from "./profile.js";
/** @import { Profile } from "./profile.js" */
/** @import { Range } from "./times.js" */

/** The weights of some stacks, by node. */
export class Load {
  /** @param {Profile} profile @param {Float64Array} weights By stack. */
  constructor({ size, leaf, caller }, weights) {
    /** Of the stacks that end at each node. */
    this.own = new Float64Array(size);
    for (let stack = 0; stack < weights.length; stack++) this.own[leaf[stack]] += weights[stack];
    /** Of those that pass through it. */
    const through = (this.through = this.own.slice());
    for (let node = size - 1; node > 0; node--) through[caller[node]] += through[node];
  }
}

/** The weights of each function. A recursion counts once in a total. @typedef {{self: Float64Array, total: Float64Array}} Totals */

export class Slice {
  /** @param {Profile} profile @param {Float64Array} weights By stack. */
  constructor(profile, weights) {
    this.profile = profile;
    this.weights = weights;
    this.load = new Load(profile, weights);
    this.total = this.load.through[0];
    /** @type {Map<string, Slice>} */
    this.parts = new Map();
    /** @type {Totals | null} */
    this.knownTotals = null;
  }

  /** @param {(stack: number) => boolean} keep */
  where(keep) {
    const weights = this.weights.slice();
    for (let stack = 0; stack < weights.length; stack++) {
      if (weights[stack] && !keep(stack)) weights[stack] = 0;
    }
    return new Slice(this.profile, weights);
  }

  /** Is `where`, once for each key. @param {string} key @param {(stack: number) => boolean} keep */
  part(key, keep) {
    const part = this.parts.get(key) ?? this.where(keep);
    this.parts.set(key, part);
    return part;
  }

  exact() {
    return this.part("exact", (stack) => this.profile.trust[stack] === EXACT);
  }

  /** @param {number} [cause] Counts from 1. Without it, any will do. */
  waiting(cause) {
    const causes = this.profile.cause;
    return this.part(`waiting ${cause}`, (stack) => (cause ? causes[stack] === cause : causes[stack] > 0));
  }

  totals() {
    if (this.knownTotals) return this.knownTotals;
    const { size, func, isOutermost, functions } = this.profile;
    const { own, through } = this.load;
    const self = new Float64Array(functions.length);
    const total = new Float64Array(functions.length);
    for (let node = 1; node < size; node++) {
      self[func[node]] += own[node];
      if (isOutermost[node]) total[func[node]] += through[node];
    }
    this.knownTotals = { self, total };
    return this.knownTotals;
  }

  /** Marks the nodes at or below any of some functions. @param {(id: number) => boolean} test */
  below(test) {
    const { size, caller, func } = this.profile;
    const marked = new Uint8Array(size);
    for (let node = 1; node < size; node++) {
      if (marked[caller[node]] || test(func[node])) marked[node] = 1;
    }
    return marked;
  }

  /**
   * Visits each frame of a function, stack by stack and from the leaf up.
   * @param {number} id
   * @param {(node: number, callee: number, leaf: number) => void} visit The callee is 0 at the leaf.
   */
  eachFrameOf(id, visit) {
    const { size, caller, func } = this.profile;
    const marked = this.below((other) => other === id);
    for (let leaf = 1; leaf < size; leaf++) {
      if (!this.load.own[leaf]) continue;
      for (let node = leaf, callee = 0; marked[node]; callee = node, node = caller[node]) {
        if (func[node] === id) visit(node, callee, leaf);
      }
    }
  }
}

/**
 * @param {Profile} profile
 * @param {Set<number> | null} threads
 * @param {Range | null} range
 * @param {string} activity "running", "waiting", or "" for both.
 */
export function choose(profile, threads, range, activity) {
  const { thread, cause, times } = profile;
  const weights = new Float64Array(thread.length);
  for (let stack = 0; stack < weights.length; stack++) {
    if (threads && !threads.has(thread[stack])) continue;
    if (activity && cause[stack] > 0 !== (activity === "waiting")) continue;
    weights[stack] = range && times ? times.weigh(stack, range[0], range[1]) : profile.weight[stack];
  }
  return new Slice(profile, weights);
}

/** Sums weights by a key, counting each stack once for each. @template Key */
export class Tally {
  constructor() {
    /** @type {Map<Key, {own: number, total: number, lastLeaf: number}>} */
    this.sums = new Map();
  }

  /** @param {Key} key @param {number} leaf @param {number} weight @param {boolean} isOwn */
  add(key, leaf, weight, isOwn) {
    let sum = this.sums.get(key);
    if (!sum) this.sums.set(key, (sum = { own: 0, total: 0, lastLeaf: 0 }));
    if (isOwn) sum.own += weight;
    if (sum.lastLeaf !== leaf) sum.total += weight;
    sum.lastLeaf = leaf;
  }
}
