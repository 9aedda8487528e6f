// Describes one box: in the tooltip, and in the lines under the graph.

import { isMarker } from "./functions.js";
import { swatch } from "./legend.js";
import { amount, byId, count, element, lastPart, percent, rankedShares, titled } from "./text.js";
/** @import { Func, Variant } from "./functions.js" */
/** @import { Graph } from "./graph.js" */
/** @import { Box, Tree } from "./tree.js" */

const SOURCES_SHOWN = 4;

/** @type {Record<string, string>} */
const MARKER_MEANINGS = {
  "[truncated: depth-limit]": "These stacks have more callers than the limit allows.",
  "[truncated: memory-missing]": "The capture did not hold the rest of these stacks.",
  "[truncated: no-rule]": "Nothing describes how to find the outermost frame's caller.",
  "[truncated: bad-address]": "The next step led outside the code or the stack.",
  "[truncated: unknown]": "It is not known whether these stacks have more callers.",
  "[guessed]": "Nothing confirms this step: a caller may be missing here.",
  "[async]": "The caller has not called what follows, but awaits it.",
  "[no frames]": "The filters hid every frame of these stacks.",
};

/** @param {Func} func */
export function describeMarker({ name, kind }) {
  if (kind === "root") return "All stacks of the chosen threads and time.";
  if (kind === "cut") return "--max-depth has cut off the callers of these stacks, as you asked.";
  return MARKER_MEANINGS[name] ?? kind;
}

/** @param {Variant} variant */
function describeVariant({ kind, inlined }) {
  return inlined ? `${kind}, inlined into its caller` : kind;
}

/** Returns a box's places as "file:line", with their weights. @param {Tree} tree @param {Box} box */
function sourcesOf(tree, box) {
  const { profile } = tree;
  const sources = tree.divide(box, (node) => {
    const { file } = profile.codeAt(profile.site[node]);
    const line = profile.lineAt(profile.site[node]);
    return file && line ? `${file}:${line}` : file;
  });
  return sources.filter(([source]) => source);
}

/** In the inverted graph, every width is time that the function at the top has spent itself. @param {Tree} tree @param {Box} box */
function widthLabel({ inverted }, { depth }) {
  if (!inverted || depth === 0) return "Total";
  return depth === 1 ? "Self" : "Self, by this path";
}

/** @param {Graph} graph @param {Box} box @returns {HTMLElement[]} */
function tooltipContent({ tree, focus, painter }, box) {
  const { func } = box;
  const { about } = tree.profile;
  const list = element("dl", "");
  /** @param {string} term @param {HTMLElement} value @param {string} note */
  const add = (term, value, note) => list.append(element("dt", "", term), element("dd", "", value, " ", element("span", "muted", note)));
  /** @param {string} term @param {number} weight */
  const addWeight = (term, weight) => add(term, element("b", "", percent(weight, tree.whole)), amount(weight, about));

  addWeight(widthLabel(tree, box), box.total);
  if (!tree.inverted && !isMarker(func)) addWeight("Self", tree.selfOf(box));
  if (tree.inverted && box.depth === 1) addWeight("Total", tree.slice.totals().total[func.id]);
  if (painter.comparison) {
    const { measure } = painter.comparison;
    const pair = painter.comparison.pairOf(box);
    if (measure.scale.hasAmounts) add("Change", element("b", "", measure.spellGrowth(pair)), measure.describeAmounts(pair));
    add("Share", element("b", "", measure.spellPoints(pair)), measure.describeShares(pair));
  }
  if (focus.total < tree.whole && focus.holds(box)) add("Of zoom", element("b", "", percent(box.total, focus.total)), "");
  if (about.causes.length) add("Waiting", element("b", "", percent(tree.weigh(box, tree.slice.waiting()), box.total)), describeWaits(tree, box));
  const exact = tree.weigh(box, tree.slice.exact());
  if (exact < box.total && !isMarker(func)) add("In doubt", element("b", "guessed", percent(box.total - exact, box.total)), "is in stacks that are truncated or have a guess");
  const sources = sourcesOf(tree, box);
  sources.slice(0, SOURCES_SHOWN).forEach(([source, weight], i) => {
    add(i ? "" : "Source", element("code", "", source), sources.length > 1 ? percent(weight, box.total) : "");
  });
  if (sources.length > SOURCES_SHOWN) add("", element("span", "muted", `and ${count(sources.length - SOURCES_SHOWN, "more line")}`), "");
  const mix = isMarker(func) ? [] : tree.mixOf(box);
  if (mix[0]?.[0].module) add("Module", element("code", "", mix[0][0].module), "");
  const kinds = mix.map(([variant, weight]) =>
    element("p", "muted", swatch(painter.palette, variant.kind, variant.inlined), mix.length > 1 ? `${percent(weight, box.total)} ` : "", describeVariant(variant)));
  if (isMarker(func)) kinds.push(element("p", "muted", describeMarker(func)));
  return [element("p", "name", func.name), ...kinds, list];
}

/** @param {Tree} tree @param {Box} box */
function describeWaits(tree, box) {
  const MOST_CAUSES = 16;
  const named = tree.profile.about.causes.slice(0, MOST_CAUSES).map((name, i) => ({ name, weight: tree.weigh(box, tree.slice.waiting(i + 1)) }));
  return rankedShares(named, box.total);
}

export class Tooltip {
  /** @param {Graph} graph */
  constructor(graph) {
    this.graph = graph;
    this.node = byId("tooltip");
    /** @type {Box | undefined} */
    this.box = undefined;
    this.followsPointer = false;
  }

  /** @param {MouseEvent} event */
  follow(event) {
    const { graph } = this;
    const box = graph.boxAt(event);
    if (!box) return this.hide();
    this.show(box, event.clientX, event.clientY);
    this.followsPointer = true;
    graph.place(byId("hover"), box);
    graph.scroller.style.cursor = "pointer";
  }

  /** Is for the keyboard. It stands at the right, where it hides only the lightest boxes. */
  showSelected() {
    const { graph } = this;
    this.hide();
    this.show(graph.selected, innerWidth, graph.footOf(graph.selected) - 8);
  }

  /** @param {Box} box @param {number} x @param {number} y */
  show(box, x, y) {
    const { node } = this;
    if (box !== this.box) node.replaceChildren(...tooltipContent(this.graph, box));
    this.box = box;
    node.hidden = false;
    const left = Math.min(x + 14, innerWidth - node.offsetWidth - 8);
    const fitsBelow = y + 26 + node.offsetHeight < innerHeight;
    node.style.translate = `${Math.max(0, left)}px ${Math.max(0, y + (fitsBelow ? 18 : -16 - node.offsetHeight))}px`;
  }

  hide() {
    this.box = undefined;
    this.followsPointer = false;
    this.node.hidden = byId("hover").hidden = true;
    this.graph.scroller.style.cursor = "";
  }
}

/** @param {string} name @param {(Node | string)[]} facts */
export function showFooter(name, facts) {
  byId("selected-name").textContent = name;
  byId("selected-facts").replaceChildren(...facts.filter(Boolean).map((fact) => element("span", "muted", fact, " ")));
}

/** @param {Graph} graph */
export function showSelection({ tree, selected: box, painter: { comparison } }) {
  const { func } = box;
  const self = !tree.inverted && box.parent ? tree.selfOf(box) : 0;
  const source = sourcesOf(tree, box)[0]?.[0];
  const mix = isMarker(func) ? [] : tree.mixOf(box);
  showFooter(func.name, [
    `${widthLabel(tree, box).toLowerCase()} ${percent(box.total, tree.whole)} · ${amount(box.total, tree.profile.about)}`,
    self ? `self ${percent(self, tree.whole)}` : "",
    comparison ? `change ${comparison.measure.spell(comparison.pairOf(box))}` : "",
    source ? titled(element("code", "", lastPart(source)), source) : "",
    lastPart(mix[0]?.[0].module ?? ""),
    mix.map(([variant]) => describeVariant(variant)).join(" and "),
    !box.parent ? "Click a box to zoom, or press ? for help" : isMarker(func) ? describeMarker(func) : "",
  ]);
}
