// Formats numbers and makes elements. Names reach the page only as text nodes, never as markup.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} className @param {...(Node | string)} children */
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** Says "100%" only of all, and "0%" only of none. @param {number} part @param {number} whole */
function percent(part, whole) {
  if (part === 0 || part === whole) return part ? "100%" : "0%";
  const share = (100 * part) / whole;
  return share < 0.1 ? "<0.1%" : `${Math.min(share, 99.9).toFixed(1)}%`;
}

/** @param {number} n @param {string} noun */
function count(n, noun) {
  return `${n.toLocaleString("en-US")} ${noun}${n === 1 ? "" : "s"}`;
}

/** @param {number} value @param {number} step @param {string[]} units */
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) value /= step;
  return `${Number(value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0))} ${units[unit]}`;
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  return scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} weight @param {About} about */
function amount(weight, { unit, period }) {
  if (unit === "samples") return count(weight, "sample") + (period && weight ? ` · ${duration(weight * period)}` : "");
  if (unit === "nanoseconds") return duration(weight);
  if (unit === "bytes") return scaled(weight, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  return `${weight.toLocaleString("en-US")} ${unit}`;
}
