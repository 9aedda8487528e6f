// Finds functions by name, and steps through their boxes.

/** @import { Func } from "./functions.js" */
/** @import { Slice } from "./slice.js" */
/** @import { Box, Tree } from "./tree.js" */

export class Search {
  /** @param {Tree} tree @param {Uint8Array} matching By function. */
  constructor(tree, matching) {
    const { size, caller, func } = tree.profile;
    this.tree = tree;
    this.matching = matching;
    /** Whether a node's box, or one below it, matches. */
    this.leads = tree.inverted ? tree.slice.below((id) => matching[id] === 1) : new Uint8Array(size);
    for (let node = size - 1; node > 0 && !tree.inverted; node--) {
      if (this.leads[node] || (matching[func[node]] && tree.slice.through(node) > 0)) this.leads[node] = this.leads[caller[node]] = 1;
    }
    /** @type {Box[]} */
    this.found = [];
    /** The lightest first. */
    this.unvisited = [tree.root];
    this.index = -1;
  }

  /** @param {Box} box */
  matches(box) {
    return this.matching[box.func.id] === 1;
  }

  /** @param {Box} box */
  leadsToMatch(box) {
    for (let i = 0; i < box.parts.length; i += 2) {
      if (this.leads[box.parts[i]]) return true;
    }
    return false;
  }

  /**
   * Returns the next or previous match. No box is heavier than its parent, so they come in order of weight.
   * @param {1 | -1} direction @returns {Box | undefined}
   */
  step(direction) {
    this.index = Math.max(0, this.index + direction);
    while (this.index >= this.found.length) {
      const box = this.unvisited.pop();
      if (!box) {
        this.index = 0;
        break;
      }
      if (this.matches(box)) this.found.push(box);
      for (const child of this.tree.childrenOf(box).toReversed()) {
        if (this.leadsToMatch(child)) this.queue(child);
      }
    }
    return this.found[this.index];
  }

  /** @param {Box} box */
  queue(box) {
    let low = 0;
    for (let high = this.unvisited.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.unvisited[middle].total <= box.total) low = middle + 1;
      else high = middle;
    }
    this.unvisited.splice(low, 0, box);
  }
}

/**
 * Returns which functions match, in any letter case, or null if the expression is not valid.
 * @param {Func[]} functions @param {string} query @param {boolean} isExpression
 */
export function matchNames(functions, query, isExpression) {
  const source = isExpression ? query : query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  try {
    const pattern = new RegExp(source, "i");
    return Uint8Array.from(functions, (func) => (pattern.test(func.name) ? 1 : 0));
  } catch {
    return null;
  }
}

/** Counts the matching functions that a slice has, and weighs their stacks. @param {Slice} slice @param {Uint8Array} matching */
export function countMatches(slice, matching) {
  const marked = slice.below((id) => matching[id] === 1);
  const { leaf } = slice.profile;
  let weight = 0;
  for (let stack = 0; stack < leaf.length; stack++) weight += marked[leaf[stack]] * slice.weights[stack];
  const { total } = slice.totals();
  let functions = 0;
  for (let id = 0; id < total.length; id++) functions += total[id] ? matching[id] : 0;
  return { functions, weight };
}
