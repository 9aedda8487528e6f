// Keeps the whole view in the address, so that a reload, Back and a link all bring it back.

/** @import { Range } from "./times.js" */

/**
 * @typedef {object} State
 * @property {string} view "graph", "functions" or "source".
 * @property {boolean} inverted
 * @property {boolean} base Whether a comparison shows the base's weights.
 * @property {boolean} shares Whether a comparison goes by shares, and not by amounts.
 * @property {string} threads The key of a group of them.
 * @property {string} activity "running", "waiting", or "" for both.
 * @property {number[]} range Of time. It is empty if all is chosen.
 * @property {number[]} span The part of time that the timeline shows, or empty.
 * @property {number[]} zoom The functions on the way to the zoomed box, from the top.
 * @property {number[]} up The same for the inverted graph.
 * @property {string} search
 * @property {boolean} regex
 * @property {number[]} chosen The function of the table and the source view, or none.
 * @property {string} sort A column of the table, with "-" in front for the other order.
 */

/** @type {State} */
const FRESH = {
  view: "graph", inverted: false, base: false, shares: false, threads: "", activity: "", range: [], span: [],
  zoom: [], up: [], search: "", regex: false, chosen: [], sort: "self",
};

/** Browsers refuse a page that writes its address too often. */
const WRITE_DELAY = 150;

/** @param {number[]} numbers @returns {Range | null} */
export function asRange(numbers) {
  return numbers.length === 2 && numbers[0] < numbers[1] ? [numbers[0], numbers[1]] : null;
}

/** @param {unknown} value */
function spellValue(value) {
  return Array.isArray(value) ? value.join("_") : String(value);
}

/** Anyone can have edited the address, so each value is taken as its default's type. @returns {State} */
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(FRESH).map(([key, fresh]) => {
    const text = given.get(key);
    if (!text) return [key, fresh];
    if (Array.isArray(fresh)) return [key, text.split("_").map(Number).filter(Number.isFinite)];
    return [key, typeof fresh === "boolean" ? text === "true" : text];
  });
  return Object.fromEntries(entries);
}

/** @param {State} state */
function addressOf(state) {
  const fresh = new Map(Object.entries(FRESH));
  const changed = Object.entries(state).filter(([key, value]) => spellValue(value) !== spellValue(fresh.get(key)));
  return `#${new URLSearchParams(changed.map(([key, value]) => [key, spellValue(value)]))}`;
}

export class Address {
  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
    this.state = readAddress();
    /** What made the latest step, if more of the same is to be part of that. */
    this.gesture = "";
    this.timer = 0;
    addEventListener("popstate", () => {
      clearTimeout(this.timer);
      this.timer = 0;
      this.gesture = "";
      this.state = readAddress();
      onChange();
    });
  }

  /** @param {Partial<State>} changes @param {string} [gesture] Changes in a row with one gesture, such as typing, are one step for Back. */
  change(changes, gesture = "") {
    const next = { ...this.state, ...changes };
    if (addressOf(next) === addressOf(this.state)) return;
    if (gesture && gesture === this.gesture) {
      this.timer ||= setTimeout(() => this.flush(), WRITE_DELAY);
    } else {
      this.flush();
      history.pushState(null, "", addressOf(next));
    }
    this.gesture = gesture;
    this.state = next;
    this.onChange();
  }

  flush() {
    if (this.timer) history.replaceState(null, "", addressOf(this.state));
    clearTimeout(this.timer);
    this.timer = 0;
  }
}

/** Works a value out again only when what it depends on has changed. @template Value */
export class Derived {
  constructor() {
    /** @type {{inputs: unknown[], value: Value} | null} */
    this.known = null;
  }

  /** @param {unknown[]} inputs @param {() => Value} compute */
  of(inputs, compute) {
    const { known } = this;
    if (known && inputs.every((input, i) => input === known.inputs[i])) return known.value;
    this.known = { inputs, value: compute() };
    return this.known.value;
  }
}
