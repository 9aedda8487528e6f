// Merges source lines into the boxes of a flame graph. A box finds its children only when they are
// wanted, so the cost follows what is on screen: a whole inverted tree can have millions of boxes.

class Box {
  /** @param {Func} func @param {Box | null} parent @param {number} depth */
  constructor(func, parent, depth) {
    this.func = func;
    this.parent = parent;
    this.depth = depth;
    /** The weight to the left of the box. */
    this.start = 0;
    this.total = 0;
    /** Pairs of a node of the profile and the weight that it brings. @type {number[]} */
    this.parts = [];
    /** The heaviest first. @type {Box[] | null} */
    this.children = null;
  }

  /** Reports whether a box is this one or lies below it. @param {Box} box */
  holds(box) {
    return box.depth >= this.depth && box.start >= this.start && box.start < this.start + this.total;
  }
}

/** The profile for some of its threads, in one direction. */
class Tree {
  /** @param {Profile} profile @param {Set<number> | null} threads @param {boolean} inverted */
  constructor(profile, threads, inverted) {
    this.profile = profile;
    this.inverted = inverted;
    /** @type {Comparison | null} */
    this.comparison = null;
    /** The weight of the stacks that end at each node. */
    this.own = new Float64Array(profile.size);
    for (const { thread, weight, leaf } of profile.samples) {
      if (!threads || threads.has(thread)) this.own[leaf] += weight;
    }
    /** The weight of the stacks that pass through each node. */
    this.through = this.own.slice();
    for (let node = profile.size - 1; node > 0; node--) this.through[profile.caller[node]] += this.through[node];

    this.root = new Box({ id: -1, name: "all", module: "", kind: "root", inlined: false }, null, 0);
    this.root.total = this.through[0];
    this.root.parts = [0, this.root.total];
    /** The newest box of each function. @type {(Box | null)[]} */
    this.newest = profile.functions.map(() => null);
  }

  /** @param {Box} box @returns {Box[]} */
  childrenOf(box) {
    if (box.children) return box.children;
    const { profile } = this;
    const { parts } = box;
    box.children = [];
    if (!this.inverted) {
      for (let i = 0; i < parts.length; i += 2) {
        for (let node = profile.firstCallee[parts[i]]; node; node = profile.nextSibling[node]) {
          this.addPart(box, box.children, node, this.through[node]);
        }
      }
    } else if (box.parent) {
      for (let i = 0; i < parts.length; i += 2) this.addPart(box, box.children, profile.caller[parts[i]], parts[i + 1]);
    } else {
      for (let node = 1; node < profile.size; node++) this.addPart(box, box.children, node, this.own[node]);
    }
    box.children.sort((a, b) => b.total - a.total || (a.func.name < b.func.name ? -1 : 1));
    let start = box.start;
    for (const child of box.children) {
      child.start = start;
      start += child.total;
    }
    return box.children;
  }

  /** @param {Box} parent @param {Box[]} children @param {number} node @param {number} weight */
  addPart(parent, children, node, weight) {
    if (node === 0 || weight <= 0) return;
    const func = this.profile.functionAt(node);
    let child = this.newest[func.id];
    if (child?.parent === parent) {
      child.parts.push(node, weight);
    } else {
      child = this.newest[func.id] = new Box(func, parent, parent.depth + 1);
      child.parts = [node, weight];
      children.push(child);
    }
    child.total += weight;
  }

  /** Returns the weight of a box's stacks in which its function was running. @param {Box} box */
  selfOf(box) {
    if (this.inverted) return box.depth === 1 ? box.total : 0;
    return this.childrenOf(box).reduce((rest, child) => rest - child.total, box.total);
  }

  /** Returns a box's source lines with their weights, the heaviest first. @param {Box} box */
  sourcesOf(box) {
    /** @type {Map<string, number>} */
    const weights = new Map();
    for (let i = 0; box.parent && i < box.parts.length; i += 2) {
      const source = this.profile.sourceOf(this.profile.site[box.parts[i]]);
      if (source) weights.set(source, (weights.get(source) ?? 0) + box.parts[i + 1]);
    }
    return [...weights].sort((a, b) => b[1] - a[1]);
  }

  /**
   * Finds the stacks that hold a certain function.
   * @param {(func: Func) => boolean} test
   * @returns {{weight: number, marked: Uint8Array}} Their weight, and the nodes at or below such a function.
   */
  stacksWith(test) {
    const { profile } = this;
    const marked = new Uint8Array(profile.size);
    let weight = 0;
    for (let node = 1; node < profile.size; node++) {
      if (marked[profile.caller[node]] || test(profile.functionAt(node))) {
        marked[node] = 1;
        weight += this.own[node];
      }
    }
    return { weight, marked };
  }
}
