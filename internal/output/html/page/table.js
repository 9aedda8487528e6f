// Lists the functions, with the callers and callees of the chosen one.

import { columnsOf } from "./columns.js";
import { isMarker, isWarning } from "./functions.js";
import { Tally } from "./slice.js";
import { Derived } from "./state.js";
import { byId, count, element, lastPart, percent, shorten, titled } from "./text.js";
/** @import { Column, Sides } from "./columns.js" */
/** @import { Func } from "./functions.js" */
/** @import { Slice } from "./slice.js" */
/** @import { Address } from "./state.js" */

/** A profile can have 100,000 functions, so rows are added as they are asked for. */
const ROWS_AT_ONCE = 100;
const RELATIVES_SHOWN = 50;
const NAME_LETTERS = 110;

/** Returns the first few of a sorted list, without sorting all of it. @param {number[]} ids @param {number} most @param {(a: number, b: number) => number} order */
function firstOf(ids, most, order) {
  /** @type {number[]} */
  let best = [];
  let worst = -1;
  for (const id of ids) {
    if (worst >= 0 && order(id, worst) > 0) continue;
    best.push(id);
    if (best.length < 2 * most) continue;
    best = best.sort(order).slice(0, most);
    worst = best[most - 1];
  }
  return best.sort(order).slice(0, most);
}

/** @param {Func} func */
function nameCell({ name, place }) {
  return [titled(element("span", "name", shorten(name, NAME_LETTERS)), name), " ", titled(element("span", "muted", lastPart(place)), place)];
}

export class Table {
  /** @param {Address} address */
  constructor(address) {
    this.address = address;
    this.scroller = byId("function-list");
    this.most = ROWS_AT_ONCE;
    /** The functions in the rows. @type {number[]} */
    this.ids = [];
    /** @type {[Slice, Sides | null, Uint8Array | null] | null} */
    this.shown = null;
    /** @type {Derived<void>} */
    this.filled = new Derived();
    /** @type {Derived<void>} */
    this.related = new Derived();
    byId("more").addEventListener("click", () => this.showMore());
  }

  /** Returns the chosen function, which is the first unless the user has said. @param {Slice} slice @param {Sides | null} sides @param {Uint8Array | null} matching */
  show(slice, sides, matching) {
    this.shown = [slice, sides, matching];
    const { sort, chosen } = this.address.state;
    this.filled.of([slice, sides, matching, sort, this.most], () => this.fill(slice, sides, matching));
    /** @type {Func | undefined} */
    const func = slice.profile.functions[chosen[0]] ?? slice.profile.functions[this.ids[0]];
    this.ids.forEach((id, row) => (byId("function-rows").children[row].ariaSelected = String(id === func?.id)));
    this.related.of([slice, func], () => this.showRelatives(slice, func));
    return func;
  }

  /** @param {Slice} slice @param {Sides | null} sides @param {Uint8Array | null} matching */
  fill(slice, sides, matching) {
    const { functions } = slice.profile;
    const columns = columnsOf(slice, sides);
    const totals = sides ? [sides.base.totals().total, sides.now.totals().total] : [slice.totals().total];
    const present = [];
    for (const func of functions) {
      const { id } = func;
      if ((!matching || matching[id]) && totals.some((total) => total[id] > 0) && !isMarker(func)) present.push(id);
    }
    const { sort } = this.address.state;
    const sign = sort.startsWith("-") ? -1 : 1;
    const key = sort.replace("-", "");
    const first = key === "name" ? () => 0 : (columns.find((column) => column.key === key) ?? columns[0]).rank;
    const second = key === "name" ? () => 0 : columns[1].rank;
    /** @param {number} a @param {number} b */
    const order = (a, b) => sign * (first(b) - first(a) || second(b) - second(a) || (functions[a].name < functions[b].name ? -1 : 1));
    this.ids = firstOf(present, this.most, order);
    this.showHead([...columns, { key: "name", label: "Function", meaning: "" }], key, sign);
    byId("function-rows").replaceChildren(...this.ids.map((id) => this.row(functions[id], columns)));
    byId("more").hidden = present.length <= this.most;
    byId("more").textContent = `Show more of ${count(present.length, "function")}`;
  }

  /** @param {Pick<Column, "key" | "label" | "meaning">[]} columns @param {string} sorted @param {number} sign */
  showHead(columns, sorted, sign) {
    const focused = document.activeElement?.id;
    byId("function-head").replaceChildren(...columns.map(({ key, label, meaning }) => {
      const button = titled(element("button", "", label), meaning);
      button.id = `sort-${key}`;
      button.addEventListener("click", () => this.address.change({ sort: key === sorted && sign > 0 ? `-${key}` : key }));
      const cell = element("th", "", button);
      if (key === sorted) cell.ariaSort = sign > 0 === (key === "name") ? "ascending" : "descending";
      return cell;
    }));
    if (focused?.startsWith("sort-")) byId(focused).focus();
  }

  /** @param {Func} func @param {Column[]} columns */
  row(func, columns) {
    const cells = columns.map((column) => {
      const [main, lesser] = column.cell(func.id);
      return element("td", "", element("span", column.style?.(func.id) ?? "", main), " ", lesser && element("span", "muted lesser", lesser));
    });
    const row = element("tr", "", ...cells, element("td", "", ...nameCell(func)));
    row.addEventListener("click", () => this.address.change({ chosen: [func.id] }));
    row.addEventListener("dblclick", () => this.address.change({ view: "source" }));
    return row;
  }

  /** @param {Slice} slice @param {Func | undefined} func */
  showRelatives(slice, func) {
    const { caller, func: funcAt, functions } = slice.profile;
    /** @type {Tally<number>[]} */
    const [callers, callees] = [new Tally(), new Tally()];
    slice.eachFrameOf(func?.id ?? -1, (node, callee, stack) => {
      if (caller[node]) callers.add(funcAt[caller[node]], stack, slice.weights[stack], false);
      if (callee) callees.add(funcAt[callee], stack, slice.weights[stack], false);
    });
    /** @param {string} id @param {Tally<number>} tally */
    const list = (id, { sums }) => {
      const sorted = [...sums].sort((a, b) => b[1].total - a[1].total);
      const items = sorted.slice(0, RELATIVES_SHOWN).map(([other, { total }]) => {
        const { kind } = functions[other];
        const button = element("button", isWarning(kind) ? kind : "", element("b", "", percent(total, slice.total)), " ", ...nameCell(functions[other]));
        button.addEventListener("click", () => {
          this.address.change({ chosen: [other] });
          this.scroller.focus();
        });
        return element("li", "", button);
      });
      const rest = sorted.length - items.length;
      if (rest > 0 || items.length === 0) items.push(element("li", "muted", rest ? `and ${rest} more` : "none"));
      byId(id).replaceChildren(...items);
    };
    list("callers", callers);
    list("callees", callees);
  }

  showMore() {
    this.most += ROWS_AT_ONCE;
    if (this.shown) this.show(...this.shown);
  }

  /** @param {number} rows */
  move(rows) {
    const at = this.ids.indexOf(this.address.state.chosen[0] ?? this.ids[0]);
    if (at === this.ids.length - 1 && rows > 0 && !byId("more").hidden) this.showMore();
    const row = Math.max(0, Math.min(at + rows, this.ids.length - 1));
    if (row >= this.ids.length) return;
    this.address.change({ chosen: [this.ids[row]] }, "row");
    byId("function-rows").children[row].scrollIntoView({ block: "nearest" });
  }
}
