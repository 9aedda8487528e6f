// Knows when each stack was sampled. Times are seconds since the recording's first sample, as --from and --to count.

/** @import { Numbers } from "./bytes.js" */
/** @import { Clock, Profile } from "./profile.js" */

/** It holds its start, but not its end. @typedef {[number, number]} Range */

export class Times {
  /** @param {Numbers} numbers @param {Profile} profile @param {Clock} clock */
  constructor(numbers, { about, count, weight }, clock) {
    this.clock = clock;
    /** Where the ticks of each stack start, and those of the one before it end. */
    this.starts = new Int32Array(about.stacks + 1);
    this.time = new Float64Array(clock.ticks);
    this.weight = new Float64Array(clock.ticks);
    /** Of each wait. It is 0 for any other tick. */
    this.length = new Float64Array(about.countsWaits ? clock.ticks : 0);
    let end = 0;
    let tick = 0;
    let firstStep = 0;
    for (let stack = 0; stack < about.stacks; stack++) {
      const header = numbers.unsigned();
      const ticks = header ? header - 1 : count[stack];
      let step = 0;
      for (let n = 0; n < ticks; n++, tick++) {
        if (n === 0) firstStep += numbers.signed();
        step = n === 0 ? firstStep : step + numbers.unsigned();
        const samples = header ? numbers.unsigned() : 1;
        const value = header ? numbers.signed() : weight[stack] / ticks;
        const length = about.countsWaits && samples === 1 ? value / clock.every / 1e9 : 0;
        // Dividing gives the very number that a person's decimal does.
        this.time[tick] = clock.skipped + step / Math.round(1 / clock.step);
        this.weight[tick] = about.unit === "samples" ? samples : value;
        if (length) this.length[tick] = length;
        end = Math.max(end, this.time[tick] + length);
      }
      this.starts[stack + 1] = tick;
    }
    /** @type {Range} */
    this.extent = [clock.skipped, end + Math.max(clock.step, clock.grain, about.period / 1e9)];
  }

  /** Returns the weight of a stack within a range. Of a wait, the part within it counts. @param {number} stack @param {number} from @param {number} to */
  weigh(stack, from, to) {
    const { time, weight, length } = this;
    let sum = 0;
    for (let tick = this.starts[stack]; tick < this.starts[stack + 1] && time[tick] < to; tick++) {
      const start = time[tick];
      const lasts = length.length ? length[tick] : 0;
      if (start >= from && start + lasts <= to) sum += weight[tick];
      else if (lasts && start + lasts > from) sum += Math.round((weight[tick] * (Math.min(start + lasts, to) - Math.max(start, from))) / lasts);
    }
    return sum;
  }

  /** Adds a stack's weight to bins that divide a range evenly. @param {number} stack @param {Range} range @param {Float32Array} bins */
  spread(stack, range, bins) {
    const { time, weight, length } = this;
    const from = range[0];
    const perSecond = bins.length / (range[1] - from);
    for (let tick = this.starts[stack]; tick < this.starts[stack + 1]; tick++) {
      const start = (time[tick] - from) * perSecond;
      const width = ((length.length && length[tick]) || this.clock.grain) * perSecond;
      if (start >= bins.length) return;
      if (width === 0 && start >= 0) bins[Math.floor(start)] += weight[tick];
      const end = width && Math.min(start + width, bins.length);
      for (let bin = Math.max(0, Math.floor(start)); bin < end; bin++) {
        bins[bin] += (weight[tick] * (Math.min(end, bin + 1) - Math.max(start, bin))) / width;
      }
    }
  }
}
