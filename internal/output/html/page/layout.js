// Finds the boxes that can be seen.

/** @import { Box, Tree } from "./tree.js" */

export const ROW_HEIGHT = 21;
/** In pixels. Boxes narrower than this are not opened, and siblings are painted as one sliver. */
export const NARROWEST = 1.5;

/** @typedef {{start: number, total: number}} Span */

/**
 * @typedef {object} Row
 * @property {Box[]} boxes From left to right.
 * @property {(Span & {siblings: Box[], from: number})[]} slivers
 */

/** Returns the rows for a zoom: the callers of the focus, itself, and what is below it.
 * @param {Tree} tree @param {Box} focus @param {number} width @returns {Row[]} */
export function layOut(tree, focus, width) {
  /** @type {Row[]} */
  const rows = [];
  for (let box = focus.parent; box; box = box.parent) rows.push({ boxes: [box], slivers: [] });
  rows.reverse();
  const lightest = (focus.total * NARROWEST) / width;
  /** @type {Row} */
  let row = { boxes: [focus], slivers: [] };
  while (row.boxes.length > 0 || row.slivers.length > 0) {
    rows.push(row);
    const parents = row.boxes;
    row = { boxes: [], slivers: [] };
    for (const parent of parents) {
      const siblings = tree.childrenOf(parent);
      let from = 0;
      while (from < siblings.length && siblings[from].total >= lightest) row.boxes.push(siblings[from++]);
      if (from < siblings.length) {
        const { start } = siblings[from];
        const last = siblings[siblings.length - 1];
        row.slivers.push({ start, total: last.start + last.total - start, siblings, from });
      }
    }
  }
  return rows;
}
