// Decodes the data that data.go writes.

/**
 * @typedef {object} Data
 * @property {number[]} stacks For each stack: thread, weight, how many sites it shares with the
 *   stack before, how many more it has, and those sites, root first.
 * @property {number[]} sites For each site: function, line.
 * @property {any[]} functions For each function: name, then file, module and kind as indexes into the
 *   strings, and 1 if inlined.
 * @property {string[]} strings
 * @property {About} about
 */

/**
 * @typedef {object} About
 * @property {string} event
 * @property {string} unit Of weights.
 * @property {number} period Nanoseconds for each unit of weight, or 0.
 * @property {string} start
 * @property {number} duration In nanoseconds.
 * @property {number} samples
 * @property {number} lost
 * @property {Thread[]} threads
 * @property {boolean} unchecked The stacks are another tool's, so nothing says that they are complete.
 * @property {string[]} warnings
 */

/** @typedef {{pid: number, tid: number, name: string, process: string}} Thread */

/**
 * A function, or a marker whose kind is "root", "truncated", "guessed", "async" or "empty".
 * @typedef {{id: number, name: string, module: string, kind: string, inlined: boolean}} Func
 */

/** @typedef {{thread: number, weight: number, leaf: number}} Sample */

/** A tree of source lines. Node 0 is the root, and a caller comes before its callees. */
class Profile {
  /** @param {Data} data @param {boolean} byName Whether all functions with one name are the same. */
  constructor(data, byName) {
    const { stacks, functions, strings } = data;
    this.about = data.about;
    this.sites = data.sites;
    /** @type {Func[]} */
    this.functions = [];
    /** By the data's function numbers. A function's code can come from several files. @type {Func[]} */
    this.funcOf = [];
    /** @type {string[]} */
    this.fileOf = [];
    /** @type {Map<string, Func>} */
    const merged = new Map();
    for (let i = 0; i < functions.length; i += 5) {
      const [name, file, module, kind, inlined] = functions.slice(i, i + 5);
      const key = byName ? name : `${name} ${module} ${kind} ${inlined}`;
      const func = merged.get(key) ?? { id: merged.size, name, module: strings[module], kind: strings[kind], inlined: inlined === 1 };
      if (func.id === merged.size) this.functions.push(func);
      merged.set(key, func);
      this.funcOf.push(func);
      this.fileOf.push(strings[file]);
    }

    /** @type {Sample[]} */
    this.samples = [];
    this.size = 1;
    this.caller = new Int32Array(stacks.length + 1);
    this.site = new Int32Array(stacks.length + 1);
    this.firstCallee = new Int32Array(stacks.length + 1);
    this.nextSibling = new Int32Array(stacks.length + 1);
    const path = [0];
    for (let at = 0; at < stacks.length; ) {
      const thread = stacks[at++];
      const weight = stacks[at++];
      let depth = stacks[at++];
      for (let left = stacks[at++]; left > 0; left--, depth++) {
        path[depth + 1] = this.addNode(path[depth], stacks[at++]);
      }
      this.samples.push({ thread, weight, leaf: path[depth] });
    }
  }

  /** @param {number} caller @param {number} site */
  addNode(caller, site) {
    const node = this.size++;
    this.caller[node] = caller;
    this.site[node] = site;
    this.nextSibling[node] = this.firstCallee[caller];
    this.firstCallee[caller] = node;
    return node;
  }

  /** @param {number} node Not the root. */
  functionAt(node) {
    return this.funcOf[this.sites[2 * this.site[node]]];
  }

  /** Returns "file:line", or as much of it as is known. @param {number} site */
  sourceOf(site) {
    const file = this.fileOf[this.sites[2 * site]];
    const line = this.sites[2 * site + 1];
    return file && line ? `${file}:${line}` : file;
  }
}
