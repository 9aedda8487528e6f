// Chooses colours. The kind sets the hue, the module shifts it, and the name varies the shade.

/** @import { Variant } from "./functions.js" */

/** How many colours the timeline has for running functions. */
export const PHASES = 7;

/** Hue, how far modules may shift it, and chroma, in OKLCH. @type {Record<string, [number, number, number]>} */
const KIND_COLORS = {
  native: [63, 15, 0.13],
  go: [218, 8, 0.1],
  kernel: [295, 6, 0.1],
  jit: [150, 6, 0.125],
  interpreted: [120, 4, 0.125],
  "vm-native": [182, 4, 0.09],
  trampoline: [260, 0, 0.025],
  signal: [350, 0, 0.12],
  truncated: [24, 0, 0.17],
  guessed: [95, 0, 0.16],
};

/** Returns a number from -1 to 1 that depends only on the text. @param {string} text */
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) / 2 ** 31;
}

export class Palette {
  /** @param {boolean} dark */
  constructor(dark) {
    this.dark = dark;
    this.text = "#1f160c";
    this.mutedText = dark ? "#a4a8b2" : "#6b6862";
    this.muted = dark ? "#272a30" : "#eeedea";
    this.sliver = dark ? "#3a3d45" : "#dcdad5";
    this.match = dark ? "#e187ec" : "#f0a0f5";
    this.stripe = "#ffffff80";
    this.waiting = dark ? "#5b8fd6" : "#4a7fc9";
    this.doubt = dark ? "#f87171" : "#dc2626";
    /** @type {Map<Variant, string>} */
    this.fills = new Map();
  }

  /** @param {string} kind @param {boolean} inlined @param {number} [shift] @param {number} [shade] */
  color(kind, inlined, shift = 0, shade = 0) {
    if (!Object.hasOwn(KIND_COLORS, kind)) return this.muted;
    const [hue, spread, chroma] = KIND_COLORS[kind];
    const angle = Math.round(hue + (shift + shade / 2) * spread);
    // Dark yellows look like mud, so both themes use light boxes, and yellows are lighter still.
    const lift = 0.06 * Math.max(0, 1 - Math.abs(angle - 100) / 50);
    const lightness = (inlined ? 0.92 + shade * 0.01 : 0.8 + lift + shade * 0.02) - (this.dark ? 0.06 : 0);
    return `oklch(${lightness.toFixed(2)} ${chroma * (inlined ? 0.5 : 1)} ${angle})`;
  }

  /** Red has grown and blue has shrunk. @param {number} change From -1, gone, to 1, new. */
  changeColor(change) {
    const strength = Math.round(10 * Math.sqrt(Math.abs(change))) / 10;
    const lightness = 0.94 - 0.2 * strength - (this.dark ? 0.08 : 0);
    return `oklch(${lightness.toFixed(2)} ${(0.17 * strength).toFixed(3)} ${change > 0 ? 24 : 255})`;
  }

  /** @param {number} phase */
  phase(phase) {
    return `oklch(${(phase % 2 ? 0.72 : 0.84) - (this.dark ? 0.08 : 0)} 0.13 ${55 + ((phase * 3) % PHASES) * 20})`;
  }

  /** @param {Variant} variant */
  fill(variant) {
    let fill = this.fills.get(variant);
    if (!fill) {
      // A few shades are enough, and the canvas parses each distinct colour anew.
      fill = this.color(variant.kind, variant.inlined, scatter(variant.module), Math.round(2 * scatter(variant.func.name)) / 2);
      this.fills.set(variant, fill);
    }
    return fill;
  }
}
