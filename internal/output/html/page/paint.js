// Paints the boxes that are on screen.

import { isWarning } from "./functions.js";
import { ROW_HEIGHT } from "./layout.js";
import { Strips } from "./strips.js";
import { shorten } from "./text.js";
/** @import { Comparison } from "./compare.js" */
/** @import { Row, Span } from "./layout.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Search } from "./search.js" */
/** @import { Box, Tree } from "./tree.js" */

/** In pixels. Boxes narrower than this are plain rectangles. */
const NARROW = 12;

export class Painter {
  /** @param {HTMLCanvasElement} canvas @param {Tree} tree @param {Palette} palette */
  constructor(canvas, tree, palette) {
    this.tree = tree;
    this.canvas = canvas;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.palette = palette;
    /** @type {Search | null} */
    this.search = null;
    /** @type {Comparison | null} */
    this.comparison = null;
    this.ratio = 1;
    this.font = "";
    this.letterWidth = 1;
    this.fillStyle = "";
    this.strips = new Strips(1, 1);
  }

  /** Painting is in device pixels, so that edges stay sharp. @param {number} width @param {number} height */
  resize(width, height) {
    const { canvas, context } = this;
    const style = getComputedStyle(canvas);
    this.ratio = devicePixelRatio;
    canvas.width = Math.round(width * this.ratio);
    canvas.height = Math.round(height * this.ratio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    context.font = this.font = `${parseFloat(style.fontSize) * this.ratio}px ${style.fontFamily}`;
    this.strips = new Strips(Math.max(1, canvas.width), Math.ceil(height / ROW_HEIGHT) + 2);
    context.textBaseline = "middle";
    this.letterWidth = context.measureText("m").width;
  }

  /** @param {Row[]} rows @param {Span} view @param {number} focusDepth @param {number} scrollTop */
  paint(rows, view, focusDepth, scrollTop) {
    const { canvas, context, ratio, palette, search, strips } = this;
    context.clearRect(0, 0, canvas.width, canvas.height);
    this.fillStyle = "";
    /** @param {number} weight */
    const xOf = (weight) => Math.round(Math.min(1, Math.max(0, (weight - view.start) / view.total)) * canvas.width);
    const height = Math.round((ROW_HEIGHT - 1) * ratio);
    /** @type {number[]} */
    const tops = [];
    for (let depth = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT)); depth < rows.length; depth++) {
      const y = Math.round((depth * ROW_HEIGHT - scrollTop) * ratio);
      if (y >= canvas.height) break;
      const row = tops.push(y) - 1;
      for (const { start, total, siblings, from } of rows[depth].slivers) {
        const width = xOf(start + total) - xOf(start);
        if (width < NARROW * ratio) strips.fill(palette.sliver, row, xOf(start), width);
        else this.paintSliver(siblings.length - from, xOf(start), y, width, height);
        // Neither a warning nor a match may vanish for being small.
        for (let i = from; i < siblings.length; i++) {
          const box = siblings[i];
          if (!(search ? search.leadsToMatch(box) : isWarning(box.func.kind))) continue;
          strips.fill(search ? palette.match : palette.fill(box.func.variants[0]), row, Math.min(xOf(box.start), canvas.width - 1), Math.ceil(ratio));
        }
      }
      for (const box of rows[depth].boxes) {
        const x = xOf(box.start);
        let width = xOf(box.start + box.total) - x;
        if (width > 2 * ratio) width -= Math.floor(Math.max(1, ratio));
        const matches = search?.matches(box);
        const muted = !matches && !isWarning(box.func.kind) && (depth < focusDepth || search !== null);
        const fill = matches ? palette.match : muted ? palette.muted : this.changeFillOf(box);
        if (width < NARROW * ratio) strips.fill(fill ?? this.kindFillOf(box), row, x, width);
        else this.paintBox(box, fill, x, y, width, height);
      }
    }
    strips.flush(context, tops, height);
  }

  /** @param {Box} box */
  changeFillOf(box) {
    const { comparison } = this;
    return comparison && !isWarning(box.func.kind) ? this.palette.changeColor(comparison.measure.strength(comparison.pairOf(box))) : null;
  }

  /** @param {Box} box */
  kindFillOf(box) {
    return box.parent ? this.palette.fill(this.tree.profile.variantAt(box.parts[0])) : this.palette.muted;
  }

  /** @param {string} fill */
  setFill(fill) {
    if (fill !== this.fillStyle) this.context.fillStyle = this.fillStyle = fill;
  }

  /** @param {number} boxes @param {number} x @param {number} y @param {number} width @param {number} height */
  paintSliver(boxes, x, y, width, height) {
    const { context, palette, ratio } = this;
    this.setFill(palette.sliver);
    context.fillRect(x, y, width - ratio, height);
    const label = `${boxes} more`;
    if (this.search || (label.length + 2) * this.letterWidth > width) return;
    this.setFill(palette.mutedText);
    context.fillText(label, x + 5 * ratio, y + height / 2 + ratio);
  }

  /** @param {Box} box @param {string | null} fill Null gives its kinds. @param {number} x @param {number} y @param {number} width @param {number} height */
  paintBox(box, fill, x, y, width, height) {
    const { context, palette, ratio, tree } = this;
    const mix = tree.mixOf(box);
    this.setFill(fill ?? (mix.length ? palette.fill(mix[0][0]) : palette.muted));
    context.beginPath();
    context.roundRect(x, y, width, height, 2.5 * ratio);
    context.fill();
    if (isWarning(box.func.kind)) this.paintStripes(x, y, width, height);
    let right = x + width;
    for (let i = fill ? 0 : mix.length - 1; i > 0; i--) {
      const band = Math.round((width * mix[i][1]) / box.total);
      right -= band;
      this.setFill(palette.fill(mix[i][0]));
      context.fillRect(right, y, band, height);
    }
    const isMuted = this.fillStyle === palette.muted;
    if (tree.profile.about.causes.length) {
      this.setFill(palette.waiting);
      context.fillRect(x, y + height - 3 * ratio, Math.round((width * tree.weigh(box, tree.slice.waiting())) / box.total), 3 * ratio);
    }

    const letters = Math.floor((width - 8 * ratio) / this.letterWidth);
    if (letters < 3) return;
    const isInlined = mix.length > 0 && mix.every(([variant]) => variant.inlined);
    this.setFill(isMuted ? palette.mutedText : palette.text);
    if (isInlined) context.font = `italic ${this.font}`;
    context.fillText(this.labelOf(box, letters), x + 5 * ratio, y + height / 2 + ratio, width - 6 * ratio);
    if (isInlined) context.font = this.font;
  }

  /** @param {Box} box @param {number} letters */
  labelOf(box, letters) {
    const LEAST_NAME = 8;
    const { name } = box.func;
    const change = this.comparison ? `  ${this.comparison.measure.spell(this.comparison.pairOf(box))}` : "";
    return letters - change.length < Math.min(name.length, LEAST_NAME) ? shorten(name, letters) : shorten(name, letters - change.length) + change;
  }

  /** Stripes the current path. @param {number} x @param {number} y @param {number} width @param {number} height */
  paintStripes(x, y, width, height) {
    const { context, ratio } = this;
    context.save();
    context.clip();
    context.beginPath();
    for (let at = x - height; at < x + width; at += 10 * ratio) {
      context.moveTo(at, y + height + ratio);
      context.lineTo(at + height + 2 * ratio, y - ratio);
    }
    context.strokeStyle = this.palette.stripe;
    context.lineWidth = 3 * ratio;
    context.stroke();
    context.restore();
  }
}
