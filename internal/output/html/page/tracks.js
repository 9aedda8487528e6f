// Paints the timeline's rows: one for all threads, and one for each process and each thread.

import { EXACT } from "./profile.js";
import { PHASES } from "./palette.js";
/** @import { Group, Groups } from "./groups.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Range, Times } from "./times.js" */

export const TRACK_HEIGHT = 22;
/** In pixels. */
const BIN_WIDTH = 2;
/** The list has the rest. */
const MOST_TRACKS = 1000;

// A row's layers, from the bottom. Between the last two, each running function falls into one of the phases.
const MATCHES = 0;
const IN_DOUBT = 1;
const FIRST_PHASE = 2;
const WAITING = FIRST_PHASE + PHASES;

/** @typedef {{group: Group, isNested: boolean}} Track */

/** Lists the heaviest processes in the order of their first samples, each with its threads. @param {Profile} profile @param {Times} times @param {Groups} groups */
export function listTracks({ thread }, { starts, time }, { all, processes, singles, threads }) {
  /** @type {Track[]} */
  const tracks = [{ group: all, isNested: false }];
  const began = threads.map(() => Infinity);
  thread.forEach((own, stack) => {
    if (starts[stack] < starts[stack + 1]) began[own] = Math.min(began[own], time[starts[stack]]);
  });
  const listed = processes.slice(0, MOST_TRACKS).map((group) => {
    const members = [...(group.members ?? [])];
    return { group, members, began: members.reduce((first, own) => Math.min(first, began[own]), Infinity) };
  });
  /** @type {Map<number, Group>} */
  const singleOf = new Map(singles.slice(0, MOST_TRACKS).flatMap((group) => [...(group.members ?? [])].map((own) => [own, group])));
  for (const { group, members } of listed.sort((a, b) => a.began - b.began)) {
    if (processes.length > 1) tracks.push({ group, isNested: false });
    const own = [...new Set(members.flatMap((member) => singleOf.get(member) ?? []))].sort((a, b) => b.weight - a.weight);
    if (own.length > 1) tracks.push(...own.map((single) => ({ group: single, isNested: processes.length > 1 })));
  }
  return tracks;
}

/** The rows for one span of time, width and search. Each is summed when it is first on screen. */
export class TrackPainter {
  /** @param {Profile} profile @param {Times} times @param {Range} span @param {number} width @param {Uint8Array | null} matching By node. */
  constructor(profile, times, span, width, matching) {
    this.profile = profile;
    this.times = times;
    this.span = span;
    this.bins = Math.max(1, Math.floor(width / BIN_WIDTH));
    const { leaf, func, trust, cause } = profile;
    /** By stack. */
    this.layer = new Uint8Array(leaf.length);
    for (let stack = 0; stack < leaf.length; stack++) {
      if (matching?.[leaf[stack]]) this.layer[stack] = MATCHES;
      else if (trust[stack] !== EXACT) this.layer[stack] = IN_DOUBT;
      else this.layer[stack] = cause[stack] ? WAITING : FIRST_PHASE + (func[leaf[stack]] % PHASES);
    }
    this.isSearching = matching !== null;
    /** @type {Map<Group, {layers: Float32Array[], full: number}>} */
    this.rows = new Map();
  }

  /** @param {Group} group */
  sum({ members }) {
    const { thread, about } = this.profile;
    const layers = Array.from({ length: WAITING + 1 }, () => new Float32Array(this.bins));
    for (let stack = 0; stack < thread.length; stack++) {
      if (!members || members.has(thread[stack])) this.times.spread(stack, this.span, layers[this.layer[stack]]);
    }
    // A row of time is full when one thread runs all along, unless it holds more.
    const nanoseconds = about.unit === "nanoseconds" ? 1 : about.period;
    let full = nanoseconds ? ((this.span[1] - this.span[0]) * 1e9) / this.bins / nanoseconds : 0;
    for (let bin = 0; bin < this.bins; bin++) full = Math.max(full, layers.reduce((sum, layer) => sum + layer[bin], 0));
    return { layers, full };
  }

  /** @param {CanvasRenderingContext2D} context In device pixels. @param {Group} group @param {number} top @param {number} height @param {Palette} palette */
  paint(context, group, top, height, palette) {
    const row = this.rows.get(group) ?? this.sum(group);
    this.rows.set(group, row);
    const step = context.canvas.width / this.bins;
    const below = new Float32Array(this.bins);
    /** Whatever is there gets a pixel. @param {number} weight */
    const rise = (weight) => Math.min(height, Math.ceil((weight / row.full) * height));
    row.layers.forEach((layer, index) => {
      context.fillStyle = this.colorOf(index, palette);
      for (let bin = 0; bin < this.bins; bin++) {
        if (!layer[bin]) continue;
        const foot = rise(below[bin]);
        below[bin] += layer[bin];
        const left = Math.round(bin * step);
        const head = rise(below[bin]);
        if (head > foot) context.fillRect(left, top + height - head, Math.round((bin + 1) * step) - left, head - foot);
      }
    });
  }

  /** @param {number} layer @param {Palette} palette */
  colorOf(layer, palette) {
    if (layer === MATCHES) return palette.match;
    if (layer === IN_DOUBT) return palette.doubt;
    if (this.isSearching) return palette.sliver;
    return layer === WAITING ? palette.waiting : palette.phase(layer - FIRST_PHASE);
  }
}
