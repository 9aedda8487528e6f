// Shows the lines of one function, with their weights and, if the page has it, their text.

import { Tally } from "./slice.js";
import { Derived } from "./state.js";
import { byId, element, figure, percent } from "./text.js";
/** @import { Code, Func } from "./functions.js" */
/** @import { Source } from "./profile.js" */
/** @import { Slice } from "./slice.js" */

/** Lines on each side of those with weight, as internal/output/listing has it. */
const CONTEXT = 4;

/** @typedef {{code: Code, declared: number, lines: Tally<number>}} Part A function's lines in one file. */

/** @param {Slice} slice @param {Func} func */
function weighLines(slice, func) {
  const { profile } = slice;
  /** @type {Map<string, Part>} */
  const parts = new Map();
  slice.eachFrameOf(func.id, (node, callee, stack) => {
    const site = profile.site[node];
    const code = profile.codeAt(site);
    const part = parts.get(code.file) ?? { code, declared: 0, lines: new Tally() };
    parts.set(code.file, part);
    part.declared ||= code.declared;
    part.lines.add(Math.max(0, profile.lineAt(site)), stack, slice.weights[stack], callee === 0);
  });
  return [...parts.values()];
}

/** @param {Part} part @param {Source | undefined} source */
function linesToShow({ declared, lines }, source) {
  const weighty = [...lines.sums.keys()].filter(Boolean).sort((a, b) => a - b);
  if (weighty.length === 0) return [];
  const first = declared && declared <= weighty[0] ? declared : weighty[0] - CONTEXT;
  const last = weighty[weighty.length - 1] + CONTEXT;
  const written = Object.keys(source?.lines ?? {}).map(Number).filter((line) => first <= line && line <= last);
  return [...new Set([...written, ...weighty])].sort((a, b) => a - b);
}

export class SourceView {
  constructor() {
    this.scroller = byId("source");
    /** The rows that have weight, in order. @type {HTMLElement[]} */
    this.rows = [];
    this.current = -1;
    /** @type {Derived<void>} */
    this.filled = new Derived();
  }

  /** @param {Slice} slice @param {Func | undefined} func */
  show(slice, func) {
    this.filled.of([slice, func], () => {
      const parts = func ? weighLines(slice, func) : [];
      const weights = parts.flatMap((part) => [...part.lines.sums.values()]);
      const hottest = weights.reduce((most, { total }) => Math.max(most, total), 0);
      this.rows = [];
      this.current = -1;
      const none = element("p", "muted", func ? `No stack of the chosen threads and time holds ${func.name}.` : "There is no function to show.");
      this.scroller.replaceChildren(...(parts.length ? parts.map((part) => this.section(slice, part, hottest)) : [none]));
      this.select(this.rows.findIndex((row) => row.classList.contains("hottest")), "center");
    });
  }

  /** @param {Slice} slice @param {Part} part @param {number} hottest */
  section(slice, part, hottest) {
    const { file, module, variant } = part.code;
    const { sources } = slice.profile;
    const source = sources.find((other) => other.file === file && other.module === module);
    const body = element("tbody", "");
    let previous = 0;
    for (const line of linesToShow(part, source)) {
      if (previous && line > previous + 1 && source?.lines[line] !== undefined) body.append(this.row(slice, undefined, "", "⋯", hottest));
      body.append(this.row(slice, part.lines.sums.get(line), String(line), source?.lines[line] ?? "", hottest));
      previous = line;
    }
    if (part.lines.sums.has(0)) body.append(this.row(slice, part.lines.sums.get(0), "?", "(code with no line)", hottest));
    const head = element("thead", "", element("tr", "", ...["Self", "Total", "Line", ""].map((label) => element("th", "", label))));
    const heading = element("h2", "", element("span", "name", variant.func.name), " ", element("code", "muted", file));
    if (source?.path && source.path !== file) heading.append(element("code", "muted", `, read from ${source.path}`));
    return element("section", "", heading, caveat(file, source), element("table", "", head, body));
  }

  /** @param {Slice} slice @param {{own: number, total: number} | undefined} sum @param {string} line @param {string} text @param {number} hottest */
  row(slice, sum, line, text, hottest) {
    /** @param {number | undefined} weight */
    const cell = (weight) => element("td", "", ...(weight ? [percent(weight, slice.total), " ", element("span", "muted lesser", figure(weight, slice.profile.about))] : []));
    const row = element("tr", sum?.total === hottest ? "hottest" : "", cell(sum?.own), cell(sum?.total), element("td", "muted", line), element("td", "", element("code", "", text)));
    if (sum) {
      const index = this.rows.push(row) - 1;
      row.style.setProperty("--heat", String(Math.sqrt(sum.total / hottest)));
      row.addEventListener("click", () => this.select(index, "nearest"));
    }
    return row;
  }

  /** @param {number} index @param {ScrollLogicalPosition} block */
  select(index, block) {
    if (!this.rows[index]) return;
    this.rows[this.current]?.removeAttribute("aria-current");
    this.current = index;
    this.rows[index].ariaCurrent = "true";
    this.rows[index].scrollIntoView({ block });
  }

  /** Goes from one line with weight to another. @param {number} rows */
  move(rows) {
    this.select(Math.max(0, Math.min(this.current + rows, this.rows.length - 1)), "nearest");
  }
}

/** @param {string} file @param {Source | undefined} source */
function caveat(file, source) {
  if (!file) return element("p", "muted", "Nothing gives its file and lines. Build it with -g, or install its debug file.");
  if (!source) return element("p", "muted", "The page has no source text, since pages get shared. ", element("code", "", "--embed-source"), " puts it in.");
  return source.doubt ? element("p", "", element("b", "guessed", "Warning: "), source.doubt) : "";
}
