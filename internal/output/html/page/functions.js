// Decides which frames are one function: however it is inlined or compiled, it has one box and one row.

/**
 * A function, or a marker whose kind is "root", "truncated", "cut", "guessed", "async" or "empty".
 * @typedef {object} Func
 * @property {number} id
 * @property {string} name
 * @property {string} kind That of its first variant.
 * @property {string} place Its module or, for a script's, its file.
 * @property {Variant[]} variants
 */

/** One way in which a function has run. @typedef {{func: Func, kind: string, inlined: boolean, module: string}} Variant */

/** A variant's code from one file. @typedef {{variant: Variant, file: string, module: string, declared: number}} Code */

const MARKER_KINDS = new Set(["root", "truncated", "cut", "guessed", "async", "empty"]);

/** @param {Func} func */
export function isMarker(func) {
  return MARKER_KINDS.has(func.kind);
}

/** Reports whether a kind marks a place where a stack stops being right. @param {string} kind */
export function isWarning(kind) {
  return kind === "truncated" || kind === "guessed";
}

/** The functions of a profile, and of its base. */
export class Functions {
  /** @param {boolean} byName Whether all functions with one name are the same, as they are in two builds. */
  constructor(byName) {
    this.byName = byName;
    /** @type {Func[]} */
    this.all = [];
    /** @type {Map<string, Func>} */
    this.known = new Map();
  }

  /** @param {string} name @param {string} file @param {string} module @param {string} kind @param {boolean} inlined */
  variantOf(name, file, module, kind, inlined) {
    // All of a language's functions share a module, and its JIT may have another.
    const place = kind === "jit" || kind === "interpreted" ? file || module : module;
    const key = `${MARKER_KINDS.has(kind) ? kind : this.byName ? "" : place}\n${name}`;
    let func = this.known.get(key);
    if (!func) {
      func = { id: this.all.length, name, kind, place, variants: [] };
      this.all.push(func);
      this.known.set(key, func);
    }
    let variant = func.variants.find((other) => other.kind === kind && other.inlined === inlined);
    if (!variant) {
      variant = { func, kind, inlined, module };
      func.variants.push(variant);
    }
    return variant;
  }
}
