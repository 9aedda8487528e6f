// Shows what the address says. Nothing else decides what is on the page, so no two parts can disagree.

import { Comparison, Measure } from "./compare.js";
import { listen } from "./controls.js";
import { Tooltip, describeMarker, showFooter, showSelection } from "./details.js";
import { Functions, isMarker } from "./functions.js";
import { Graph } from "./graph.js";
import { Groups } from "./groups.js";
import { listThreads, showChoices, showFacts, showNotes, showTrust, showWarnings } from "./header.js";
import { showLegend } from "./legend.js";
import { Palette } from "./palette.js";
import { Profile } from "./profile.js";
import { Search, countMatches, matchNames } from "./search.js";
import { Slice, choose } from "./slice.js";
import { SourceView } from "./source.js";
import { Address, Derived, asRange } from "./state.js";
import { Table } from "./table.js";
import { amount, byId, count, percent } from "./text.js";
import { Timeline } from "./timeline.js";
import { Tree } from "./tree.js";
/** @import { Sides } from "./columns.js" */
/** @import { Func } from "./functions.js" */
/** @import { State } from "./state.js" */

export class Page {
  /** @param {Profile} profile @param {Profile | null} base */
  constructor(profile, base) {
    this.profile = profile;
    this.base = base;
    this.groups = new Groups(profile);
    this.baseGroups = base && new Groups(base);
    this.hasTimes = profile.times !== null && base?.times !== null;
    /** The function of the table and the source view. @type {Func | undefined} */
    this.chosen = undefined;
    /** @type {Map<string, Derived<any>>} */
    this.derived = new Map();

    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.threadList = /** @type {HTMLSelectElement} */ (byId("threads"));
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    prefersDark.addEventListener("change", () => this.setDark(prefersDark.matches));
    this.palette = new Palette(prefersDark.matches);
    this.address = new Address(() => this.show());
    const nothing = new Tree(new Slice(profile, new Float64Array(profile.about.stacks)), false, []);
    this.graph = new Graph(nothing, this.palette, (path) => this.address.change(this.address.state.inverted ? { up: path } : { zoom: path }), () => {
      this.tooltip.hide();
      if (this.address.state.view === "graph") showSelection(this.graph);
    });
    this.tooltip = new Tooltip(this.graph);
    this.timeline = new Timeline(this.address);
    this.table = new Table(this.address);
    this.source = new SourceView();

    showWarnings(profile.about, base?.about);
    showChoices(profile.about);
    listThreads(this.threadList, this.groups);
    this.threadList.hidden ||= base !== null; // the two have different threads
    byId("sides").hidden = !base;
    byId("measures").hidden = !profile.about.scale?.hasAmounts;
    byId("activities").hidden = !profile.about.causes.length || profile.about.event !== "wall";
    byId("timeline").hidden = !this.hasTimes;
    this.setDark(prefersDark.matches);
    listen(this);
    this.focusView();
  }

  /** Runs compute only if the inputs under that name have changed. @template T @param {string} name @param {unknown[]} inputs @param {() => T} compute @returns {T} */
  once(name, inputs, compute) {
    const derived = this.derived.get(name) ?? new Derived();
    this.derived.set(name, derived);
    return derived.of(inputs, compute);
  }

  show() {
    const { state } = this.address;
    const group = this.base ? this.groups.all : this.groups.find(state.threads);
    const range = this.hasTimes ? asRange(state.range) : null;
    /** @param {string} name @param {Profile} profile */
    const sliceOf = (name, profile) => this.once(name, [group, String(range), state.activity], () => choose(profile, group.members, range, state.activity));
    const now = sliceOf("new", this.profile);
    const base = this.base && sliceOf("base", this.base);
    const { scale } = this.profile.about;
    /** @type {Sides | null} */
    const sides = this.once("sides", [now, state.shares], () => base && scale && { base, now, measure: new Measure(scale, [base.total, now.total], state.shares) });
    const slice = base && state.base ? base : now;
    const query = state.search.trim();
    const matching = this.once("matching", [query, state.regex], () => (query ? matchNames(this.profile.functions, query, state.regex) : null));

    this.showControls(group.key);
    this.once("header", [slice, sides], () => {
      showFacts(slice.profile.about);
      showTrust(slice);
      showNotes(slice, group, sides && { about: sides.base.profile.about, measure: sides.measure });
    });
    this.once("legend", [this.palette, sides?.measure.byShare], () => showLegend(this.profile, this.palette, sides?.measure ?? null));
    this.once("matches", [slice, matching, query], () => (byId("matches").textContent = query && describeMatches(slice, matching)));
    this.showTimeline(slice, matching);
    this.showView(slice, sides, matching);
  }

  /** @param {string} threads */
  showControls(threads) {
    const { view, inverted, base, shares, activity, search, regex, zoom, up } = this.address.state;
    const isGraph = view !== "functions" && view !== "source";
    const pressed = {
      "top-down": isGraph && !inverted, inverted: isGraph && inverted, "show-functions": view === "functions", "show-source": view === "source",
      "show-new": !base, "show-base": base, "by-amount": !shares, "by-share": shares, regex,
      "only-both": !activity, "only-running": activity === "running", "only-waiting": activity === "waiting",
    };
    for (const [id, isPressed] of Object.entries(pressed)) byId(id).ariaPressed = String(isPressed);
    byId("graph").hidden = byId("legend").hidden = !isGraph;
    byId("functions").hidden = view !== "functions";
    byId("source").hidden = view !== "source";
    byId("reset").toggleAttribute("disabled", !isGraph || zoom.length + up.length === 0);
    this.threadList.value = threads;
    if (this.searchBox.value !== search) this.searchBox.value = search;
  }

  /** @param {Slice} slice @param {Uint8Array | null} matching */
  showTimeline(slice, matching) {
    const { profile } = slice;
    if (!this.hasTimes || !profile.times) return;
    const marked = this.once("marked", [profile, matching], () => matching && slice.below((id) => matching[id] === 1));
    const groups = (profile === this.base && this.baseGroups) || this.groups;
    this.timeline.show({ profile, times: profile.times, groups, matching: marked, palette: this.palette, choosesThreads: !this.base });
  }

  /** @param {Slice} slice @param {Sides | null} sides @param {Uint8Array | null} matching */
  showView(slice, sides, matching) {
    const { view, chosen } = this.address.state;
    if (view !== "functions" && view !== "source") return this.showGraph(slice, sides, matching);
    this.tooltip.hide();
    const func = (view === "source" && this.profile.functions[chosen[0]]) || this.table.show(slice, sides, matching);
    this.chosen = func;
    if (view === "source") this.source.show(slice, func);
    showFooter(func?.name ?? "", func ? describeFunction(slice, func) : []);
  }

  /** @param {Slice} slice @param {Sides | null} sides @param {Uint8Array | null} matching */
  showGraph(slice, sides, matching) {
    const { inverted, zoom, up } = this.address.state;
    const [own, other] = inverted ? [up, zoom] : [zoom, up];
    const { graph } = this;
    const tree = this.once("tree", [slice, inverted, other.join()], () => new Tree(slice, inverted, other));
    graph.painter.comparison = this.once("comparison", [tree, sides], () => {
      if (!sides) return null;
      const showsBase = slice === sides.base;
      return new Comparison(tree, new Tree(showsBase ? sides.now : sides.base, inverted, other), showsBase, sides.measure);
    });
    graph.painter.search = this.once("search", [tree, matching], () => matching && new Search(tree, matching));
    graph.painter.palette = this.palette;
    const isRecorded = slice.profile.about.stacks > 0;
    byId("empty").hidden = isRecorded;
    byId("none-chosen").hidden = !isRecorded || tree.root.total > 0;
    byId("extent").hidden = tree.root.total === 0;
    graph.show(tree, own);
  }

  /** The function that is selected goes along. @param {string} view @param {Partial<State>} [changes] */
  open(view, changes) {
    const { state } = this.address;
    const { func } = this.graph.selected;
    const kept = state.view === "graph" ? (isMarker(func) ? state.chosen : [func.id]) : this.chosen ? [this.chosen.id] : [];
    this.address.change({ view, chosen: view === "graph" ? state.chosen : kept, ...changes });
    this.focusView();
  }

  focusView() {
    const views = [this.graph.scroller, this.table.scroller, this.source.scroller];
    views.find((view) => view.checkVisibility())?.focus();
  }

  /** @param {1 | -1} direction */
  nextMatch(direction) {
    if (this.address.state.view !== "graph") {
      // The table lists only the matches, the heaviest first.
      this.address.change({ chosen: [] });
      return this.focusView();
    }
    const box = this.graph.painter.search?.step(direction);
    if (!box) return;
    this.focusView();
    this.graph.select(box);
  }

  /** @param {boolean} dark */
  setDark(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.palette = new Palette(dark);
    this.show();
  }
}

/** @param {Slice} slice @param {Uint8Array | null} matching */
function describeMatches(slice, matching) {
  if (!matching) return "Not a valid expression";
  const { functions, weight } = countMatches(slice, matching);
  return functions ? `${count(functions, "function")}, ${percent(weight, slice.total)}` : "No match";
}

/** @param {Slice} slice @param {Func} func */
function describeFunction(slice, func) {
  const { about } = slice.profile;
  const self = slice.totals().self[func.id];
  const total = slice.totals().total[func.id];
  const doubtful = total - slice.exact().totals().total[func.id];
  return [
    `total ${percent(total, slice.total)} · ${amount(total, about)}`,
    `self ${percent(self, slice.total)}`,
    isMarker(func) ? describeMarker(func) : doubtful > 0 ? `${percent(doubtful, total)} of it is in stacks that are truncated or have a guess` : "",
    func.place,
  ];
}

function start() {
  const [data, baseData] = ["data", "base"].map((id) => JSON.parse(byId(id).textContent || "null"));
  const functions = new Functions(baseData !== null);
  return new Page(new Profile(data, functions), baseData && new Profile(baseData, functions));
}

start();
