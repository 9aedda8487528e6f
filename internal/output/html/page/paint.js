// Lays out and paints the boxes that can be seen.

const ROW_HEIGHT = 21;
/** In pixels. Boxes narrower than this are not opened, and siblings are painted as one sliver. */
const NARROWEST = 1.5;
/** In pixels. Boxes narrower than this are plain rectangles. */
const NARROW = 12;

/** @typedef {{start: number, total: number}} Span */

/**
 * @typedef {object} Row
 * @property {Box[]} boxes From left to right.
 * @property {(Span & {siblings: Box[], from: number})[]} slivers
 */

/** Returns the rows for a zoom: the callers of the focus, itself, and what is below it.
 * @param {Tree} tree @param {Box} focus @param {number} width @returns {Row[]} */
function layOut(tree, focus, width) {
  /** @type {Row[]} */
  const rows = [];
  for (let box = focus.parent; box; box = box.parent) rows.push({ boxes: [box], slivers: [] });
  rows.reverse();
  const lightest = (focus.total * NARROWEST) / width;
  /** @type {Row} */
  let row = { boxes: [focus], slivers: [] };
  while (row.boxes.length > 0 || row.slivers.length > 0) {
    rows.push(row);
    const parents = row.boxes;
    row = { boxes: [], slivers: [] };
    for (const parent of parents) {
      const siblings = tree.childrenOf(parent);
      let from = 0;
      while (from < siblings.length && siblings[from].total >= lightest) row.boxes.push(siblings[from++]);
      if (from < siblings.length) {
        const { start } = siblings[from];
        const last = siblings[siblings.length - 1];
        row.slivers.push({ start, total: last.start + last.total - start, siblings, from });
      }
    }
  }
  return rows;
}

class Painter {
  /** @param {HTMLCanvasElement} canvas @param {Palette} palette */
  constructor(canvas, palette) {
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
          strips.fill(search ? palette.match : palette.fill(box.func), row, Math.min(xOf(box.start), canvas.width - 1), Math.ceil(ratio));
        }
      }
      for (const box of rows[depth].boxes) {
        const x = xOf(box.start);
        let width = xOf(box.start + box.total) - x;
        if (width > 2 * ratio) width -= Math.floor(Math.max(1, ratio));
        const matches = search?.matches(box);
        const muted = !matches && !isWarning(box.func.kind) && (depth < focusDepth || search !== null);
        const fill = matches ? palette.match : muted ? palette.muted : this.fillOf(box);
        if (width < NARROW * ratio) strips.fill(fill, row, x, width);
        else this.paintBox(box.func, fill, x, y, width, height);
      }
    }
    strips.flush(context, tops, height);
  }

  /** @param {Box} box */
  fillOf(box) {
    return this.comparison && !isWarning(box.func.kind) ? this.palette.changeColor(this.comparison.change(box)) : this.palette.fill(box.func);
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

  /** @param {Func} func @param {string} fill @param {number} x @param {number} y @param {number} width @param {number} height */
  paintBox(func, fill, x, y, width, height) {
    const { context, palette, ratio } = this;
    this.setFill(fill);
    context.beginPath();
    context.roundRect(x, y, width, height, 2.5 * ratio);
    context.fill();
    if (isWarning(func.kind)) this.paintStripes(x, y, width, height);

    const letters = Math.floor((width - 8 * ratio) / this.letterWidth);
    if (letters < 3) return;
    const label = func.name.length > letters ? `${func.name.slice(0, letters - 1)}…` : func.name;
    this.setFill(fill === palette.muted ? palette.mutedText : palette.text);
    if (func.inlined) context.font = `italic ${this.font}`;
    context.fillText(label, x + 5 * ratio, y + height / 2 + ratio, width - 6 * ratio);
    if (func.inlined) context.font = this.font;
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
