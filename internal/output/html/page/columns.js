// The columns of the table of functions.

import { figure, percent } from "./text.js";
/** @import { Measure, Pair } from "./compare.js" */
/** @import { Slice } from "./slice.js" */

/**
 * @typedef {object} Column
 * @property {string} key Names it in the address.
 * @property {string} label
 * @property {string} meaning
 * @property {(id: number) => number} rank The highest comes first.
 * @property {(id: number) => [string, string]} cell A figure, and a lesser one beside it.
 * @property {(id: number) => string} [style]
 */

/** Both sides of a comparison. @typedef {{base: Slice, now: Slice, measure: Measure}} Sides */

const SELF_MEANING = "the stacks in which the function itself was running";
const TOTAL_MEANING = "the stacks that hold the function, with all that it calls";

/** @param {Slice} slice @param {Sides | null} sides @returns {Column[]} */
export function columnsOf(slice, sides) {
  const { about } = slice.profile;
  const { self, total } = slice.totals();
  /** @param {string} key @param {string} label @param {string} meaning @param {Float64Array} weights @returns {Column} */
  const weighed = (key, label, meaning, weights) => ({
    key, label, meaning: `The weight of ${meaning}.`, rank: (id) => weights[id],
    cell: (id) => [percent(weights[id], slice.total), figure(weights[id], about)],
  });
  /** @param {string} key @param {string} label @param {string} meaning @param {Slice} part @returns {Column} */
  const share = (key, label, meaning, part) => {
    const weights = part.totals().total;
    return { key, label, meaning, rank: (id) => weights[id] / (total[id] || 1), cell: (id) => [total[id] ? percent(weights[id], total[id]) : "", ""] };
  };
  const columns = sides
    ? [changed("self", "Self", SELF_MEANING, sides), changed("total", "Total", TOTAL_MEANING, sides)]
    : [weighed("self", "Self", SELF_MEANING, self), weighed("total", "Total", TOTAL_MEANING, total)];
  if (about.causes.length) columns.push(share("waiting", "Waiting", "The part of its total that was spent off the CPUs.", slice.waiting()));
  if (!about.unchecked) {
    const exact = share("exact", "Exact", "The part of its total that is in stacks which reach their root with no guess.", slice.exact());
    columns.push({ ...exact, style: (id) => (exact.rank(id) < 1 ? "guessed" : "muted") });
  }
  return columns;
}

/** @param {"self" | "total"} key @param {string} label @param {string} meaning @param {Sides} sides @returns {Column} */
function changed(key, label, meaning, { base, now, measure }) {
  const before = base.totals()[key];
  const after = now.totals()[key];
  /** @param {number} id @returns {Pair} */
  const pairOf = (id) => [before[id], after[id]];
  return {
    key, label: `${label} change`, meaning: `The change in ${meaning}. Sampling noise can explain one with ~ in front.`,
    rank: (id) => Math.abs(measure.byShare ? measure.points(before[id], after[id]) : measure.growth(before[id], after[id])),
    cell: (id) => [measure.spell(pairOf(id)), measure.byShare ? measure.describeShares(pairOf(id)) : measure.spellPoints(pairOf(id))],
    style: (id) => ["shrunk", "muted", "grown"][1 + Math.sign(measure.strength(pairOf(id)))],
  };
}
