// The part of a profile that the user has chosen. Every view shows the same one.

import { EXACT } from "./profile.js";
/** @import { Profile } from "./profile.js" */
/** @import { Range } from "./times.js" */

/** The weights of each function. A recursion counts once in a total. @typedef {{self: Float64Array, total: Float64Array}} Totals */

export class Slice {
  /** @param {Profile} profile @param {Float64Array} weights By stack. */
  constructor(profile, weights) {
    this.profile = profile;
    this.weights = weights;
    /** The weight of all stacks before each. */
    const before = (this.before = new Float64Array(weights.length + 1));
    for (let stack = 0; stack < weights.length; stack++) before[stack + 1] = before[stack] + weights[stack];
    this.total = before[weights.length];
    /** @type {Map<string, Slice>} */
    this.parts = new Map();
    /** @type {Totals | null} */
    this.knownTotals = null;
  }

  /** Returns the weight of the stacks that pass through a node. @param {number} node */
  through(node) {
    return this.before[this.profile.endStack[node]] - this.before[this.profile.firstStack[node]];
  }

  /** @param {(stack: number) => boolean} keep */
  where(keep) {
    let { weights } = this;
    for (let stack = 0; stack < weights.length; stack++) {
      if (!weights[stack] || keep(stack)) continue;
      if (weights === this.weights) weights = weights.slice();
      weights[stack] = 0;
    }
    return weights === this.weights ? this : new Slice(this.profile, weights);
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
    const { size, func, leaf, isOutermost, functions } = this.profile;
    const { weights } = this;
    const self = new Float64Array(functions.length);
    const total = new Float64Array(functions.length);
    for (let stack = 0; stack < weights.length; stack++) {
      if (leaf[stack]) self[func[leaf[stack]]] += weights[stack];
    }
    for (let node = 1; node < size; node++) {
      if (isOutermost[node]) total[func[node]] += this.through(node);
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
   * @param {(node: number, callee: number, stack: number) => void} visit The callee is 0 at the leaf.
   */
  eachFrameOf(id, visit) {
    const { caller, func, leaf } = this.profile;
    const marked = this.below((other) => other === id);
    for (let stack = 0; stack < leaf.length; stack++) {
      if (!this.weights[stack]) continue;
      for (let node = leaf[stack], callee = 0; marked[node]; callee = node, node = caller[node]) {
        if (func[node] === id) visit(node, callee, stack);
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
    /** @type {Map<Key, {own: number, total: number, lastStack: number}>} */
    this.sums = new Map();
  }

  /** @param {Key} key @param {number} stack @param {number} weight @param {boolean} isOwn */
  add(key, stack, weight, isOwn) {
    let sum = this.sums.get(key);
    if (!sum) this.sums.set(key, (sum = { own: 0, total: 0, lastStack: -1 }));
    if (isOwn) sum.own += weight;
    if (sum.lastStack !== stack) sum.total += weight;
    sum.lastStack = stack;
  }
}
