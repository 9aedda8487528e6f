// Decodes the data that data.go writes.

import { Numbers } from "./bytes.js";
import { Times } from "./times.js";
/** @import { Code, Functions } from "./functions.js" */

/**
 * @typedef {object} Data
 * @property {string} stacks Numbers. For each stack: thread, cause of waiting (from 1), trust, count, weight, how
 *   many sites it shares with the stack before, how many more it has, and those sites, root first.
 * @property {string} times Numbers, for each stack as docs/outputs.md gives them for a pprof file.
 * @property {number[]} sites For each site: function, line.
 * @property {any[]} functions For each function: name, then file, module and kind as indexes into the
 *   strings, 1 if inlined, and the line where it is declared.
 * @property {string[]} strings
 * @property {Source[]} sources
 * @property {About} about
 */

/**
 * @typedef {object} About
 * @property {string} title
 * @property {string} file From which a base was read.
 * @property {string} event
 * @property {string} unit Of weights.
 * @property {number} period Nanoseconds for each unit of weight, or 0.
 * @property {string} start
 * @property {number} duration In nanoseconds.
 * @property {number} stacks
 * @property {number} nodes
 * @property {number} samples
 * @property {number} lost Samples.
 * @property {number} droppedWeight By --exact-only.
 * @property {boolean} unchecked The stacks are another tool's, so nothing says that they are complete.
 * @property {string[]} warnings
 * @property {string[]} choices The flags that have left samples or frames out.
 * @property {Thread[]} threads
 * @property {boolean} countsWaits
 * @property {string[]} causes Of waits. One is empty if the file does not give it.
 * @property {Clock | null} clock
 * @property {Scale | null} scale Of a comparison.
 */

/** @typedef {{pid: number, tid: number, name: string, process: string, parent: number, command: string}} Thread */
/** @typedef {{file: string, module: string, path: string, doubt: string, lines: Record<string, string>}} Source */

/**
 * @typedef {object} Clock Its times are in seconds.
 * @property {number} ticks
 * @property {number} step
 * @property {number} skipped From the recording's first sample, where times count from, to the page's.
 * @property {number} grain By how much a time may be too early.
 * @property {number} [zero] The time of day of the recording's first sample, in milliseconds since 1970.
 * @property {number} every How many waits each stands for.
 */

/** @typedef {{amount: number, variance: number}} Meter For each unit of weight. */
/** @typedef {{base: Meter, now: Meter, unit: string, hasAmounts: boolean, sigmas: number}} Scale */

export const EXACT = 0;
export const GUESSED = 1;
export const TRUNCATED = 2;

/** A tree of source lines, and the stacks that end in it. Node 0 is the root, and a caller comes before its callees. */
export class Profile {
  /** @param {Data} data @param {Functions} functions */
  constructor(data, functions) {
    const { about } = data;
    this.about = about;
    this.functions = functions.all;
    this.sources = data.sources;
    this.sites = data.sites;
    this.codes = readCodes(data, functions);

    this.size = about.nodes + 1;
    this.caller = new Int32Array(this.size);
    this.site = new Int32Array(this.size);
    this.func = new Int32Array(this.size).fill(-1);
    this.firstCallee = new Int32Array(this.size);
    this.nextSibling = new Int32Array(this.size);
    /** The stacks through a node are in a row, so that any choice of them is weighed with no pass over the nodes. */
    this.firstStack = new Int32Array(this.size);
    this.endStack = new Int32Array(this.size).fill(about.stacks);
    /** Whether no caller of a node is the same function. */
    this.isOutermost = new Uint8Array(this.size);

    this.thread = new Int32Array(about.stacks);
    this.cause = new Int32Array(about.stacks);
    this.trust = new Uint8Array(about.stacks);
    this.count = new Float64Array(about.stacks);
    this.weight = new Float64Array(about.stacks);
    this.leaf = new Int32Array(about.stacks);
    this.readStacks(new Numbers(data.stacks));
    this.times = about.clock && new Times(new Numbers(data.times), this, about.clock);
  }

  /** @param {Numbers} numbers */
  readStacks(numbers) {
    const funcOfCode = Int32Array.from(this.codes, (code) => code.variant.func.id);
    const onPath = new Int32Array(this.functions.length);
    let depth = 0;
    let last = 0;
    let next = 1;
    for (let stack = 0; stack < this.about.stacks; stack++) {
      this.thread[stack] = numbers.unsigned();
      this.cause[stack] = numbers.unsigned();
      this.trust[stack] = numbers.unsigned();
      this.count[stack] = numbers.unsigned();
      this.weight[stack] = numbers.unsigned();
      for (const shared = numbers.unsigned(); depth > shared; depth--) {
        onPath[this.func[last]]--;
        this.endStack[last] = stack;
        last = this.caller[last];
      }
      for (const end = depth + numbers.unsigned(); depth < end; depth++) {
        const node = next++;
        const site = numbers.unsigned();
        const func = funcOfCode[this.sites[2 * site]];
        this.caller[node] = last;
        this.firstStack[node] = stack;
        this.site[node] = site;
        this.func[node] = func;
        this.isOutermost[node] = onPath[func] ? 0 : 1;
        onPath[func]++;
        this.nextSibling[node] = this.firstCallee[last];
        this.firstCallee[last] = node;
        last = node;
      }
      this.leaf[stack] = last;
    }
  }

  /** @param {number} site */
  codeAt(site) {
    return this.codes[this.sites[2 * site]];
  }

  /** Returns 0 if it is not known. @param {number} site */
  lineAt(site) {
    return this.sites[2 * site + 1];
  }

  /** @param {number} node Not the root. */
  variantAt(node) {
    return this.codeAt(this.site[node]).variant;
  }
}

/** @param {Data} data @param {Functions} known @returns {Code[]} */
function readCodes({ functions, strings }, known) {
  const codes = [];
  for (let i = 0; i < functions.length; i += 6) {
    const file = strings[functions[i + 1]];
    const module = strings[functions[i + 2]];
    const variant = known.variantOf(functions[i], file, module, strings[functions[i + 3]], functions[i + 4] === 1);
    codes.push({ variant, file, module, declared: functions[i + 5] });
  }
  return codes;
}
