// Describes one box: in the tooltip, and in the line under the graph.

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
  all: "All stacks of the chosen threads.",
};

/** @param {Func} func */
function describeKind({ name, kind, inlined }) {
  if (isWarning(kind) || !(kind in KIND_COLORS)) return MARKER_MEANINGS[name] ?? kind;
  return inlined ? `${kind}, inlined into its caller` : kind;
}

/** @param {Graph} graph @param {Box} box @returns {HTMLElement[]} */
function tooltipContent({ tree, focus, painter }, box) {
  const { func } = box;
  const list = element("dl", "");
  /** @param {string} term @param {HTMLElement} value @param {string} note */
  const add = (term, value, note) => list.append(element("dt", "", term), element("dd", "", value, element("span", "muted", note)));
  /** @param {string} term @param {number} weight */
  const addWeight = (term, weight) => add(term, element("b", "", percent(weight, tree.root.total)), amount(weight, tree.profile.about));

  addWeight("Total", box.total);
  if (!tree.inverted && box.parent && !isWarning(func.kind)) addWeight("Self", tree.selfOf(box));
  if (tree.comparison) {
    const [base, now] = tree.comparison.shares(box);
    add("Change", element("b", "", `${now < base ? "−" : "+"}${(100 * Math.abs(now - base)).toFixed(1)} points`), `from ${percent(base, 1)} to ${percent(now, 1)}`);
  }
  if (focus.total < tree.root.total && focus.holds(box)) add("Of zoom", element("b", "", percent(box.total, focus.total)), "");
  const sources = tree.sourcesOf(box);
  sources.slice(0, SOURCES_SHOWN).forEach(([source, weight], i) => {
    add(i ? "" : "Source", element("code", "", source), sources.length > 1 ? percent(weight, box.total) : "");
  });
  if (sources.length > SOURCES_SHOWN) add("", element("span", "muted", `and ${count(sources.length - SOURCES_SHOWN, "more line")}`), "");
  if (func.module) add("Module", element("code", "", func.module), "");
  const kind = element("p", "muted", swatch(painter.palette, func.kind, func.inlined), describeKind(func));
  return [element("p", "name", func.name), kind, list];
}

class Tooltip {
  /** @param {Graph} graph */
  constructor(graph) {
    this.graph = graph;
    this.node = byId("tooltip");
    /** @type {Box | undefined} */
    this.box = undefined;
  }

  /** @param {MouseEvent} event */
  follow(event) {
    const { node, graph } = this;
    const box = graph.boxAt(event);
    if (!box) return this.hide();
    if (box !== this.box) node.replaceChildren(...tooltipContent(graph, box));
    this.box = box;
    node.hidden = false;
    graph.place(byId("hover"), box);
    graph.scroller.style.cursor = "pointer";
    const x = Math.min(event.clientX + 14, innerWidth - node.offsetWidth - 8);
    const fitsBelow = event.clientY + 26 + node.offsetHeight < innerHeight;
    node.style.translate = `${Math.max(0, x)}px ${Math.max(0, event.clientY + (fitsBelow ? 18 : -12 - node.offsetHeight))}px`;
  }

  hide() {
    this.box = undefined;
    this.node.hidden = byId("hover").hidden = true;
    this.graph.scroller.style.cursor = "";
  }
}

/** @param {Graph} graph */
function showSelection({ tree, selected: box }) {
  const { func } = box;
  const self = !tree.inverted && box.parent ? tree.selfOf(box) : 0;
  const facts = [
    `${percent(box.total, tree.root.total)} · ${amount(box.total, tree.profile.about)}`,
    self ? `self ${percent(self, tree.root.total)}` : "",
    tree.sourcesOf(box)[0]?.[0],
    func.module,
    box.parent ? describeKind(func) : "Click a box to zoom, or press ? for keys",
  ];
  const spans = facts.filter(Boolean).map((fact) => element("span", "muted", ` ${fact}`));
  byId("selection").replaceChildren(element("span", "name", func.name), ...spans);
}
