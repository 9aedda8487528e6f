// Formats numbers and makes elements. Names reach the page only as text nodes, never as markup.

/** @typedef {import("./profile.js").About} About */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** @template {HTMLElement} E @param {E} node @param {string} title */
export function titled(node, title) {
  node.title = title;
  return node;
}

/** Says "100%" only of all, and "0%" only of none. @param {number} part @param {number} whole */
export function percent(part, whole) {
  if (part === 0 || part === whole) return part ? "100%" : "0%";
  const share = (100 * part) / whole;
  return share < 0.1 ? "<0.1%" : `${Math.min(share, 99.9).toFixed(1)}%`;
}

/** It is many times as fast as toLocaleString. @param {number} n */
function grouped(n) {
  return String(Math.round(n)).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} n @param {string} noun */
export function count(n, noun) {
  return `${grouped(n)} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} value @param {number} step @param {string[]} units */
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${Number(value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0))} ${units[unit]}`;
}

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  return scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} value @param {string} unit */
export function quantity(value, unit) {
  if (unit === "samples") return count(Math.round(value), "sample");
  if (unit === "nanoseconds") return duration(value);
  if (unit === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  return unit === "count" ? grouped(value) : `${grouped(value)} ${unit}`;
}

/** @param {number} weight @param {About} about */
export function amount(weight, { unit, period }) {
  return quantity(weight, unit) + (period && weight ? ` · ${duration(weight * period)}` : "");
}

/** Is `amount` for a column. @param {number} weight @param {About} about */
export function figure(weight, { unit }) {
  return unit === "samples" ? grouped(weight) : quantity(weight, unit);
}

/** The end of a qualified name says the most, so more of that stays. @param {string} name @param {number} letters */
export function shorten(name, letters) {
  if (name.length <= letters) return name;
  const start = Math.floor((letters - 1) / 3);
  return `${name.slice(0, start)}…${name.slice(start + 1 - letters)}`;
}

/** @param {string} path */
export function lastPart(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {string} start */
export function dateOf(start) {
  return start ? new Date(start).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "";
}

/** Lists the parts that have a name and a weight, the heaviest first. @param {{name: string, weight: number}[]} parts @param {number} total */
export function rankedShares(parts, total) {
  const present = parts.filter(({ name, weight }) => name && weight).sort((a, b) => b.weight - a.weight);
  return present.map(({ name, weight }) => `${name} ${percent(weight, total)}`).join(", ");
}
