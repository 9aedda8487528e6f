// Says what the colours mean: briefly under the graph, and in full in the help.

import { isWarning } from "./functions.js";
import { byId, element, titled } from "./text.js";
/** @import { Measure } from "./compare.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */

/** @type {Record<string, string>} */
const KIND_MEANINGS = {
  native: "Compiled code of a program or a library.",
  go: "Compiled Go.",
  kernel: "The kernel, working for the thread.",
  jit: "Code that a runtime has compiled while it ran.",
  interpreted: "Code that a runtime is interpreting.",
  "vm-native": "A function that is built into a runtime.",
  trampoline: "Glue between two functions.",
  signal: "Where a signal interrupted the thread.",
  truncated: "These stacks lack their outer callers. The box says why.",
  guessed: "Nothing confirms this step: a caller may be missing here.",
};

/** @param {string} color @param {string} [stripe] */
function patch(color, stripe) {
  const node = element("span", "swatch");
  node.style.backgroundColor = color;
  if (stripe) node.style.backgroundImage = `repeating-linear-gradient(135deg, ${stripe} 0 2px, transparent 2px 5px)`;
  return node;
}

/** @param {Palette} palette @param {string} kind @param {boolean} inlined */
export function swatch(palette, kind, inlined) {
  return patch(palette.color(kind, inlined), isWarning(kind) ? palette.stripe : "");
}

/** @typedef {[HTMLElement, string, string]} Entry A swatch, its label and its meaning. */

/** @param {Palette} palette @param {Measure} measure @returns {Entry[]} */
function changeEntries(palette, { byShare }) {
  const what = byShare ? "share" : "amount";
  return [
    [patch(palette.changeColor(-0.7)), `smaller ${what}`, "Than in the base. The stronger the colour, the more of it has gone."],
    [patch(palette.changeColor(0)), byShare ? "same" : "same, or ~ noise", "A change with ~ in front is one that sampling noise can explain."],
    [patch(palette.changeColor(0.7)), "larger", "Than in the base. The stronger the colour, the more of it is new."],
  ];
}

/** Lists only what the profile has. @param {Profile} profile @param {Palette} palette @param {Measure | null} measure */
export function showLegend({ codes, about }, palette, measure) {
  const present = new Set(codes.map((code) => code.variant.kind));
  const kinds = Object.keys(KIND_MEANINGS).filter((kind) => present.has(kind));
  /** @param {string} kind @returns {Entry} */
  const entry = (kind) => [swatch(palette, kind, false), kind, KIND_MEANINGS[kind]];
  const entries = measure ? changeEntries(palette, measure) : kinds.filter((kind) => !isWarning(kind)).map(entry);
  const inlined = codes.find((code) => code.variant.inlined);
  if (inlined && !measure) {
    entries.push([swatch(palette, inlined.variant.kind, true), "inlined", "Compiled into its caller. A box that has run in several ways has a band for each."]);
  }
  entries.push(...kinds.filter(isWarning).map(entry));
  if (about.causes.length) entries.push([patch(palette.waiting), "waiting", "The line along a box's foot is the part of its time that was spent off the CPUs."]);
  byId("legend").replaceChildren(...entries.map(([color, label, meaning]) => titled(element("li", "", color, label), meaning)));
  byId("legend-help").replaceChildren(...entries.flatMap(([color, label, meaning]) => [element("dt", "", color.cloneNode(), label), element("dd", "", meaning)]));
}
