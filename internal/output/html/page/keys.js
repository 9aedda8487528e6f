// Moves the selection with the keyboard.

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

/** Goes to the next sibling, or else to the next box on screen in the same row. @param {Graph} graph @param {1 | -1} direction */
function moveSideways(graph, direction) {
  const box = graph.selected;
  const siblings = box.parent?.children ?? [];
  const beyond = graph.rows[box.depth]?.boxes.filter((other) => (other.start - box.start) * direction > 0) ?? [];
  const next = siblings[siblings.indexOf(box) + direction] ?? beyond.at(direction > 0 ? 0 : -1);
  if (next) graph.select(next);
}

/** Returns the keys that work while the graph has the focus. @param {Graph} graph @returns {Record<string, () => void>} */
function graphKeys(graph) {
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
    Enter: () => graph.zoom(graph.selected),
    Backspace: () => graph.zoomOut(),
  };
}
