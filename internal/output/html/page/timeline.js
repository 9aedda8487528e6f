// Shows when each thread was sampled, and lets the user choose a range of time and a thread.

import { Derived, asRange } from "./state.js";
import { byId, duration, element, titled } from "./text.js";
import { TRACK_HEIGHT, TrackPainter, listTracks } from "./tracks.js";
/** @import { Groups } from "./groups.js" */
/** @import { Keys } from "./keys.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Address } from "./state.js" */
/** @import { Range, Times } from "./times.js" */
/** @import { Track } from "./tracks.js" */

/** In pixels. A shorter drag is a click. */
const LEAST_DRAG = 3;
/** The keyboard starts with this share of what is shown. */
const FIRST_RANGE = 1 / 20;

/** Times are kept to a tenth of a millisecond. @param {number} seconds */
function rounded(seconds) {
  return Number(seconds.toFixed(4));
}

/** @typedef {{profile: Profile, times: Times, groups: Groups, matching: Uint8Array | null, palette: Palette, choosesThreads: boolean}} Shown */

export class Timeline {
  /** @param {Address} address */
  constructor(address) {
    this.address = address;
    this.scroller = byId("tracks");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("time-canvas"));
    this.inputs = ["from", "to"].map((id) => /** @type {HTMLInputElement} */ (byId(id)));
    /** @type {Shown | null} */
    this.shown = null;
    /** @type {Derived<Track[]>} */
    this.tracks = new Derived();
    /** @type {Derived<TrackPainter>} */
    this.painter = new Derived();
    /** @type {Derived<void>} */
    this.painted = new Derived();
    this.drags = 0;
    this.scroller.addEventListener("scroll", () => this.paint());
    new ResizeObserver(() => this.shown && this.show(this.shown)).observe(this.scroller);
    this.canvas.addEventListener("pointerdown", (event) => this.drag(event));
    for (const input of this.inputs) input.addEventListener("change", () => this.readInputs());
    byId("time-zoom").addEventListener("click", () => this.toggleZoom());
    byId("time-clear").addEventListener("click", () => this.clear());
  }

  /** @returns {Range} */
  span() {
    return asRange(this.address.state.span) ?? this.shown?.times.extent ?? [0, 1];
  }

  /** @param {Shown} shown */
  show(shown) {
    this.shown = shown;
    const tracks = this.listed();
    tracks.forEach(({ group }, i) => (byId("track-labels").children[i].ariaPressed = String(group.key === this.address.state.threads)));
    this.showRange(shown.times);
    this.paint();
  }

  listed() {
    const { shown } = this;
    if (!shown) return [];
    return this.tracks.of([shown.profile], () => {
      const tracks = listTracks(shown.profile, shown.times, shown.groups);
      byId("track-labels").replaceChildren(...tracks.map(({ group, isNested }) => {
        const label = titled(element("button", isNested ? "nested" : "", group.label), `${group.label}\n${group.note}`.trim());
        label.tabIndex = -1;
        label.toggleAttribute("disabled", !shown.choosesThreads);
        label.addEventListener("click", () => this.address.change({ threads: group.key }));
        return label;
      }));
      return tracks;
    });
  }

  paint() {
    const { shown, canvas, scroller } = this;
    if (!shown) return;
    const { profile, times, matching, palette } = shown;
    const width = byId("lanes").clientWidth;
    const span = this.span();
    const painter = this.painter.of([profile, ...span, width, matching], () => new TrackPainter(profile, times, span, width, matching));
    const { scrollTop, clientHeight } = scroller;
    this.painted.of([painter, palette, scrollTop, clientHeight], () => {
      canvas.width = Math.round(width * devicePixelRatio);
      canvas.height = Math.round(clientHeight * devicePixelRatio);
      canvas.style.height = `${clientHeight}px`;
      const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      const tracks = this.listed();
      const last = Math.min(tracks.length, (scrollTop + clientHeight) / TRACK_HEIGHT);
      for (let row = Math.floor(scrollTop / TRACK_HEIGHT); row < last; row++) {
        const top = Math.round((row * TRACK_HEIGHT + 2 - scrollTop) * devicePixelRatio);
        painter.paint(context, tracks[row].group, top, Math.round((TRACK_HEIGHT - 3) * devicePixelRatio), palette);
      }
      showAxis(span, width);
    });
  }

  /** @param {Times} times */
  showRange({ extent, clock }) {
    const { state } = this.address;
    const range = asRange(state.range);
    const [from, to] = range ?? extent;
    this.inputs[0].value = String(rounded(from));
    this.inputs[1].value = String(rounded(to));
    const day = clock.zero ? `, from ${new Date(clock.zero + 1000 * from).toLocaleTimeString("en-GB", TO_THE_MILLISECOND)}` : "";
    byId("time-facts").textContent = `${duration((to - from) * 1e9)}${day}${range ? "" : ". Drag to choose a range."}`;
    byId("time-flags").textContent = range ? `--from ${rounded(from)}s --to ${rounded(to)}s` : "";
    byId("time-clear").hidden = !range && !asRange(state.span);
    byId("time-zoom").hidden = !range;
    byId("time-zoom").textContent = this.isZoomedToRange() ? "Zoom out" : "Zoom in";
    const [start, end] = this.span();
    const outline = byId("range");
    outline.hidden = !range;
    outline.style.left = `${(100 * (from - start)) / (end - start)}%`;
    outline.style.width = `${(100 * (to - from)) / (end - start)}%`;
  }

  /** @param {PointerEvent} press */
  drag(press) {
    if (press.button !== 0) return;
    const { canvas, address } = this;
    const { left, width } = canvas.getBoundingClientRect();
    const [start, end] = this.span();
    /** @param {number} x */
    const timeAt = (x) => rounded(start + Math.min(1, Math.max(0, (x - left) / width)) * (end - start));
    const gesture = `drag ${this.drags++}`;
    const listening = new AbortController();
    let hasMoved = false;
    /** @param {PointerEvent} event */
    const follow = (event) => {
      hasMoved ||= Math.abs(event.clientX - press.clientX) >= LEAST_DRAG;
      const range = [timeAt(press.clientX), timeAt(event.clientX)].sort((a, b) => a - b);
      if (hasMoved && asRange(range)) address.change({ range }, gesture);
    };
    /** @param {PointerEvent} event */
    const release = (event) => {
      listening.abort();
      follow(event);
      if (!hasMoved) address.change({ range: [] });
      address.flush();
    };
    canvas.setPointerCapture(press.pointerId);
    canvas.addEventListener("pointermove", follow, listening);
    canvas.addEventListener("pointerup", release, listening);
    canvas.addEventListener("pointercancel", () => listening.abort(), listening);
  }

  readInputs() {
    const range = this.inputs.map((input) => Number.parseFloat(input.value));
    // The other box may be about to get its number.
    if (asRange(range)) this.address.change({ range });
  }

  isZoomedToRange() {
    const { span, range } = this.address.state;
    return span.join() === range.join();
  }

  toggleZoom() {
    this.address.change({ span: this.isZoomedToRange() ? [] : this.address.state.range });
  }

  clear() {
    this.address.change({ range: [], span: [] });
  }

  /** @param {1 | -1} direction @param {boolean} resizes */
  nudge(direction, resizes) {
    const [start, end] = this.span();
    const range = asRange(this.address.state.range);
    const length = range ? range[1] - range[0] : (end - start) * FIRST_RANGE;
    let from = range ? range[0] : direction > 0 ? start : end - length;
    let to = from + length;
    if (range && resizes) {
      to = Math.min(end, from + length * 2 ** direction);
    } else if (range) {
      from = Math.max(start, Math.min(from + (direction * length) / 2, end - length));
      to = from + length;
    }
    const next = [rounded(from), rounded(to)];
    if (asRange(next)) this.address.change({ range: next }, "nudge");
  }

  /** @param {1 | -1} direction */
  moveTrack(direction) {
    const tracks = this.listed();
    const row = tracks.findIndex(({ group }) => group.key === this.address.state.threads) + direction;
    if (!tracks[row] || !this.shown?.choosesThreads) return;
    this.address.change({ threads: tracks[row].group.key }, "track");
    byId("track-labels").children[row].scrollIntoView({ block: "nearest" });
  }

  /** @param {boolean} shift @returns {Keys} */
  keys(shift) {
    return {
      ArrowLeft: () => this.nudge(-1, shift),
      ArrowRight: () => this.nudge(1, shift),
      ArrowUp: () => this.moveTrack(-1),
      ArrowDown: () => this.moveTrack(1),
      Backspace: () => this.clear(),
    };
  }
}

/** @type {Intl.DateTimeFormatOptions} */
const TO_THE_MILLISECOND = { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 };

/** @param {Range} span @param {number} width */
function showAxis([start, end], width) {
  const LABEL_WIDTH = 80;
  const least = ((end - start) * LABEL_WIDTH) / Math.max(width, LABEL_WIDTH);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5].map((digit) => digit * power).find((length) => length >= least) ?? 10 * power;
  const first = Math.ceil(start / step);
  const labels = [];
  for (let i = 0; i < width / LABEL_WIDTH && (first + i + 0.5) * step < end; i++) {
    const time = (first + i) * step;
    const label = element("span", "", `${Number(time.toFixed(6))} s`);
    label.style.left = `${(width * (time - start)) / (end - start)}px`;
    labels.push(label);
  }
  byId("axis").replaceChildren(...labels);
}
