// Turns clicks and keys into changes of the view.

import { graphKeys, listKeys } from "./keys.js";
import { byId } from "./text.js";
/** @import { Keys } from "./keys.js" */
/** @import { Page } from "./main.js" */

/** @param {Page} page */
export function listen(page) {
  const { address, graph, tooltip } = page;
  /** Gives the keys back to the view afterwards. @param {string} id @param {() => void} action */
  const onClick = (id, action) =>
    byId(id).addEventListener("click", () => {
      action();
      if (!page.help.open) page.focusView();
    });
  onClick("top-down", () => page.open("graph", { inverted: false }));
  onClick("inverted", () => page.open("graph", { inverted: true }));
  onClick("show-functions", () => page.open("functions"));
  onClick("show-source", () => page.open("source"));
  onClick("show-new", () => address.change({ base: false }));
  onClick("show-base", () => address.change({ base: true }));
  onClick("by-amount", () => address.change({ shares: false }));
  onClick("by-share", () => address.change({ shares: true }));
  for (const activity of ["", "running", "waiting"]) onClick(`only-${activity || "both"}`, () => address.change({ activity }));
  onClick("reset", () => address.change({ zoom: [], up: [] }));
  onClick("copy", copyName);
  onClick("theme", () => page.setDark(!page.palette.dark));
  for (const id of ["show-help", "trust"]) onClick(id, () => page.help.showModal());
  byId("regex").addEventListener("click", () => {
    address.change({ regex: !address.state.regex });
    page.searchBox.focus();
  });
  page.threadList.addEventListener("change", () => address.change({ threads: page.threadList.value }));
  page.searchBox.addEventListener("input", () => address.change({ search: page.searchBox.value }, "typing"));

  const canvas = byId("canvas");
  canvas.addEventListener("mousemove", (event) => tooltip.follow(event));
  canvas.addEventListener("mouseleave", () => tooltip.hide());
  graph.scroller.addEventListener("scroll", () => tooltip.followsPointer && tooltip.hide());
  graph.scroller.addEventListener("wheel", () => tooltip.hide(), { passive: true });
  graph.scroller.addEventListener("blur", () => tooltip.hide());
  canvas.addEventListener("click", (event) => {
    const box = graph.boxAt(event);
    if (!box) return;
    graph.selected = box;
    graph.askForZoom(box);
    graph.select(box, true);
  });
  document.addEventListener("keydown", (event) => {
    const action = event.ctrlKey || event.metaKey || event.altKey || page.help.open ? undefined : keysFor(page, event)[event.key];
    if (!action) return;
    event.preventDefault();
    const before = graph.selected;
    action();
    if (graph.selected !== before && graph.selected.parent && document.activeElement === graph.scroller) tooltip.showSelected();
  });
}

/** The Clipboard API is refused on a page that is served without HTTPS. */
function copyName() {
  getSelection()?.selectAllChildren(byId("selected-name"));
  document.execCommand("copy");
}

/** @param {Page} page @param {KeyboardEvent} event @returns {Keys} */
function keysFor(page, { target, shiftKey }) {
  const { address, searchBox, timeline } = page;
  const { state } = address;
  const clearSearch = () => {
    address.change({ search: "" });
    page.focusView();
  };
  if (target === searchBox) return { Enter: () => page.nextMatch(shiftKey ? -1 : 1), Escape: clearSearch };
  if (target === page.threadList || target instanceof HTMLInputElement) return { Escape: () => page.focusView() };
  const isInTimeline = target === timeline.scroller;
  const undo = () => {
    if (isInTimeline) page.focusView();
    else if (state.view === "graph" && state.zoom.length + state.up.length > 0) address.change({ zoom: [], up: [] });
    else if (state.search) clearSearch();
    else timeline.clear();
  };
  const own = isInTimeline ? timeline.keys(shiftKey) : target instanceof HTMLButtonElement ? {} : viewKeys(page);
  return {
    ...own,
    Escape: undo,
    "/": () => {
      searchBox.focus();
      searchBox.select();
    },
    "?": () => page.help.showModal(),
    n: () => page.nextMatch(1),
    N: () => page.nextMatch(-1),
    g: () => page.open("graph"),
    f: () => page.open("functions"),
    s: () => page.open("source"),
    i: () => page.open("graph", { inverted: state.view !== "graph" || !state.inverted }),
    b: () => page.base && address.change({ base: !state.base }),
    a: () => page.base && address.change({ shares: !state.shares }),
    t: () => page.threadList.focus(),
    r: () => timeline.scroller.focus(),
    z: () => timeline.toggleZoom(),
    c: copyName,
    d: () => page.setDark(!page.palette.dark),
  };
}

/** @param {Page} page @returns {Keys} */
function viewKeys(page) {
  switch (page.address.state.view) {
    case "functions":
      return { ...listKeys((rows) => page.table.move(rows)), Enter: () => page.open("source") };
    case "source":
      return { ...listKeys((rows) => page.source.move(rows)), Backspace: () => page.open("functions") };
    default:
      return graphKeys(page.graph);
  }
}
