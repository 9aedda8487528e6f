// Merges source lines into the boxes of a flame graph. A box finds its children only when they are
// wanted, so the cost follows what is on screen: a whole inverted tree can have millions of boxes.

/** @import { Func, Variant } from "./functions.js" */
/** @import { Slice } from "./slice.js" */

export class Box {
  /** @param {Func} func @param {Box | null} parent @param {number[]} parts */
  constructor(func, parent, parts) {
    this.func = func;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The weight to the left of the box. */
    this.start = 0;
    this.total = 0;
    /** Pairs: a node of the profile, and what brings its weight. That is the node itself or, inverted, a stack. */
    this.parts = parts;
    /** The heaviest first. @type {Box[] | null} */
    this.children = null;
    /** @type {[Variant, number][] | null} */
    this.mix = null;
  }

  /** Reports whether a box is this one or lies below it. @param {Box} box */
  holds(box) {
    return box.depth >= this.depth && box.start >= this.start && box.start < this.start + this.total;
  }

  /** Returns the functions on the way from the root. */
  path() {
    const ids = [];
    for (let /** @type {Box} */ box = this; box.parent; box = box.parent) ids.push(box.func.id);
    return ids.reverse();
  }
}

/** A slice in one direction. */
export class Tree {
  /**
   * @param {Slice} whole What shares are of.
   * @param {boolean} inverted
   * @param {number[]} otherZoom The path to the zoom of the other direction. Only its stacks are shown.
   */
  constructor(whole, inverted, otherZoom) {
    const { profile } = whole;
    this.profile = profile;
    this.inverted = inverted;
    this.whole = whole.total;
    this.slice = otherZoom.length ? (inverted ? startingWith : endingWith)(whole, otherZoom) : whole;
    const last = profile.functions[otherZoom.at(inverted ? -1 : 0) ?? -1];
    const name = !last ? "all" : inverted ? `all within ${last.name}` : `all that end in ${last.name}`;
    this.root = new Box({ id: -1, name, kind: "root", place: "", variants: [] }, null, [0, 0]);
    this.root.total = this.slice.total;
    /** The newest box of each function. @type {(Box | null)[]} */
    this.newest = new Array(profile.functions.length).fill(null);
  }

  /** @param {Slice} slice @param {number} weighed The second of a pair of parts. */
  weightIn(slice, weighed) {
    return this.inverted ? slice.weights[weighed] : slice.through(weighed);
  }

  /** @param {Box} box @returns {Box[]} */
  childrenOf(box) {
    if (box.children) return box.children;
    const { firstCallee, nextSibling, caller, leaf } = this.profile;
    const { parts } = box;
    /** @type {Box[]} */
    const children = [];
    if (!this.inverted) {
      for (let i = 0; i < parts.length; i += 2) {
        for (let node = firstCallee[parts[i]]; node; node = nextSibling[node]) this.addPart(box, children, node, node);
      }
    } else if (box.parent) {
      for (let i = 0; i < parts.length; i += 2) this.addPart(box, children, caller[parts[i]], parts[i + 1]);
    } else {
      for (let stack = 0; stack < leaf.length; stack++) this.addPart(box, children, leaf[stack], stack);
    }
    if (children.length > 1) children.sort((a, b) => b.total - a.total || (a.func.name < b.func.name ? -1 : 1));
    let start = box.start;
    for (const child of children) {
      child.start = start;
      start += child.total;
    }
    box.children = children;
    return children;
  }

  /** @param {Box} parent @param {Box[]} children @param {number} node @param {number} weighed */
  addPart(parent, children, node, weighed) {
    const weight = this.weightIn(this.slice, weighed);
    if (node === 0 || weight <= 0) return;
    const id = this.profile.func[node];
    let child = this.newest[id];
    if (child?.parent === parent) {
      child.parts.push(node, weighed);
    } else {
      child = this.newest[id] = new Box(this.profile.functions[id], parent, [node, weighed]);
      children.push(child);
    }
    child.total += weight;
  }

  /** Follows a path as far as it is in the tree. @param {number[]} path */
  find(path) {
    let box = this.root;
    for (const id of path) {
      const child = this.childrenOf(box).find((other) => other.func.id === id);
      if (!child) break;
      box = child;
    }
    return box;
  }

  /** Returns the weight that a box has in a part of the tree's slice. @param {Box} box @param {Slice} part */
  weigh(box, part) {
    if (!box.parent) return part.total;
    let sum = 0;
    for (let i = 1; i < box.parts.length; i += 2) sum += this.weightIn(part, box.parts[i]);
    return sum;
  }

  /** Returns the weight of a box's stacks in which its function was running. It is for the tree from the top. @param {Box} box */
  selfOf(box) {
    return this.childrenOf(box).reduce((rest, child) => rest - child.total, box.total);
  }

  /** Divides a box's weight, the heaviest part first. @template Key @param {Box} box @param {(node: number) => Key} keyOf */
  divide(box, keyOf) {
    /** @type {Map<Key, number>} */
    const sums = new Map();
    for (let i = 0; box.parent && i < box.parts.length; i += 2) {
      const key = keyOf(box.parts[i]);
      sums.set(key, (sums.get(key) ?? 0) + this.weightIn(this.slice, box.parts[i + 1]));
    }
    return [...sums].sort((a, b) => b[1] - a[1]);
  }

  /** Says how much of a box was inlined, or in each of a runtime's tiers. @param {Box} box */
  mixOf(box) {
    const { variants } = box.func;
    box.mix ??= variants.length === 1 ? [[variants[0], box.total]] : this.divide(box, (node) => this.profile.variantAt(node));
    return box.mix;
  }
}

/** @param {Slice} slice @param {number[]} path From the root. */
function startingWith(slice, path) {
  const { size, caller, func, leaf } = slice.profile;
  /** How much of the path leads to each node, or -1 if it has left that. */
  const followed = new Int32Array(size);
  for (let node = 1; node < size; node++) {
    const before = followed[caller[node]];
    followed[node] = before === path.length ? before : path[before] === func[node] ? before + 1 : -1;
  }
  return slice.where((stack) => followed[leaf[stack]] === path.length);
}

/** @param {Slice} slice @param {number[]} path From the leaf. */
function endingWith(slice, path) {
  const { caller, func, leaf } = slice.profile;
  return slice.where((stack) => {
    let node = leaf[stack];
    for (const id of path) {
      if (func[node] !== id) return false;
      node = caller[node];
    }
    return true;
  });
}
