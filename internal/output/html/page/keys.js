// Moves the selection in the graph with the keyboard.

import { ROW_HEIGHT } from "./layout.js";
/** @import { Graph } from "./graph.js" */

/** What each key does. @typedef {Record<string, () => void>} Keys */

/** Follows the heaviest children down, or the parents up. @param {Graph} graph @param {number} rows */
function moveVertically(graph, rows) {
  let box = graph.selected;
  for (; rows < 0 && box.parent; rows++) box = box.parent;
  for (; rows > 0; rows--) {
    // Above the focus, only the path to it is on screen.
    const aboveFocus = box.depth < graph.focus.depth && box.holds(graph.focus);
    const next = aboveFocus ? graph.rows[box.depth + 1].boxes[0] : graph.tree.childrenOf(box)[0];
    if (!next) break;
    box = next;
  }
  graph.select(box);
}

/** Goes to the next sibling, or else to the next box in the same row. It stays within the zoom. @param {Graph} graph @param {1 | -1} direction */
function moveSideways(graph, direction) {
  const box = graph.selected;
  const siblings = box.depth > graph.focus.depth ? (box.parent?.children ?? []) : [];
  const beyond = graph.rows[box.depth]?.boxes.filter((other) => (other.start - box.start) * direction > 0) ?? [];
  graph.select(siblings[siblings.indexOf(box) + direction] ?? beyond.at(direction > 0 ? 0 : -1) ?? box, true);
}

/** @param {Graph} graph @returns {Keys} */
export function graphKeys(graph) {
  const page = () => Math.max(1, Math.floor(graph.scroller.clientHeight / ROW_HEIGHT) - 2);
  return {
    ArrowUp: () => moveVertically(graph, -1),
    ArrowDown: () => moveVertically(graph, 1),
    ArrowLeft: () => moveSideways(graph, -1),
    ArrowRight: () => moveSideways(graph, 1),
    PageUp: () => moveVertically(graph, -page()),
    PageDown: () => moveVertically(graph, page()),
    Home: () => moveVertically(graph, -Infinity),
    End: () => moveVertically(graph, Infinity),
    Enter: () => graph.askForZoom(graph.selected),
    Backspace: () => graph.zoomOut(),
  };
}

/** @param {(rows: number) => void} move @returns {Keys} */
export function listKeys(move) {
  const PAGE = 15;
  return {
    ArrowUp: () => move(-1),
    ArrowDown: () => move(1),
    PageUp: () => move(-PAGE),
    PageDown: () => move(PAGE),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
  };
}
