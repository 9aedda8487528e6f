// Finds functions by name, and steps through their boxes.

class Search {
  /** @param {Tree} tree @param {string} query */
  constructor(tree, query) {
    const { profile } = tree;
    const test = nameTest(query);
    this.tree = tree;
    this.matching = profile.functions.map((func) => test(func.name));
    const { weight, marked } = tree.stacksWith((func) => this.matching[func.id]);
    this.weight = weight;

    /** Whether a node's box, or one below it, matches. */
    this.leads = tree.inverted ? marked : new Uint8Array(profile.size);
    for (let node = profile.size - 1; node > 0 && !tree.inverted; node--) {
      if (tree.through[node] > 0 && (this.leads[node] || this.matching[profile.functionAt(node).id])) {
        this.leads[node] = this.leads[profile.caller[node]] = 1;
      }
    }
    /** @type {Box[]} */
    this.found = [];
    this.unvisited = [tree.root];
    this.index = -1;
  }

  /** @param {Box} box */
  matches(box) {
    return this.matching[box.func.id] === true;
  }

  /** @param {Box} box */
  leadsToMatch(box) {
    for (let i = 0; i < box.parts.length; i += 2) {
      if (this.leads[box.parts[i]]) return true;
    }
    return false;
  }

  /** Returns the next or previous match, from left to right. @param {1 | -1} direction @returns {Box | undefined} */
  step(direction) {
    this.index = Math.max(0, this.index + direction);
    while (this.index >= this.found.length) {
      const box = this.unvisited.pop();
      if (!box) {
        this.index = 0;
        break;
      }
      if (this.matches(box)) this.found.push(box);
      for (const child of this.tree.childrenOf(box).filter((c) => this.leadsToMatch(c)).reverse()) this.unvisited.push(child);
    }
    return this.found[this.index];
  }
}

/**
 * Takes a query both as text and as a regular expression, since names such as "(*T).run" are common.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function nameTest(query) {
  const text = query.toLowerCase();
  try {
    const pattern = new RegExp(query, "i");
    return (name) => pattern.test(name) || name.toLowerCase().includes(text);
  } catch {
    return (name) => name.toLowerCase().includes(text);
  }
}
