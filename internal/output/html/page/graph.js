// Keeps the zoom, the selection and the scroll position, and repaints when they change.

import { NARROWEST, ROW_HEIGHT, layOut } from "./layout.js";
import { Painter } from "./paint.js";
import { byId } from "./text.js";
/** @import { Row, Span } from "./layout.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Box, Tree } from "./tree.js" */

const ZOOM_MILLISECONDS = 160;

export class Graph {
  /** @param {Tree} tree @param {Palette} palette @param {(path: number[]) => void} onZoom Is to call `show`. @param {() => void} onChange */
  constructor(tree, palette, onZoom, onChange) {
    this.scroller = byId("graph");
    this.painter = new Painter(/** @type {HTMLCanvasElement} */ (byId("canvas")), tree, palette);
    this.onZoom = onZoom;
    this.onChange = onChange;
    this.tree = tree;
    this.focus = tree.root;
    this.selected = tree.root;
    /** @type {Row[]} */
    this.rows = [];
    /** @type {{from: Span, rows: Row[], depth: number, began: number} | null} */
    this.animation = null;
    this.width = 1;
    this.paintPending = false;
    this.scroller.addEventListener("scroll", () => this.repaint());
    new ResizeObserver(() => this.resize()).observe(this.scroller);
  }

  resize() {
    if (this.scroller.hidden) return;
    const width = this.width;
    this.measure();
    if (width !== this.width) this.zoom(this.focus);
    this.paint();
  }

  measure() {
    const { scroller } = this;
    this.width = Math.max(1, scroller.clientWidth - parseFloat(getComputedStyle(scroller).paddingRight));
    this.painter.resize(this.width, scroller.clientHeight);
  }

  /** Zooms as far along a path as the tree has it. @param {Tree} tree @param {number[]} path */
  show(tree, path) {
    const isNew = tree !== this.tree;
    const focus = tree.find(path);
    if (this.rows.length === 0) this.measure();
    if (isNew) {
      const keepsDirection = tree.inverted === this.tree.inverted;
      this.selected = keepsDirection ? tree.find(this.selected.path()) : focus;
      this.tree = this.painter.tree = tree;
      if (!keepsDirection) this.scroller.scrollTop = 0;
    }
    if (isNew || focus !== this.focus) {
      if (!focus.holds(this.selected) || this.rows.length === 0) this.selected = focus;
      if (isNew) this.focus = focus;
      this.zoom(focus);
      if (this.selected === focus && focus.parent) this.reveal(focus);
    }
    this.repaint();
    this.onChange();
  }

  /** @param {Box} box */
  askForZoom(box) {
    this.onZoom(box.path());
  }

  /** @param {Box} box */
  zoom(box) {
    const { focus: from, rows } = this;
    this.focus = box;
    this.rows = layOut(this.tree, box, this.width);
    this.animation = null;
    if (from.total !== box.total && (from.holds(box) || box.holds(from)) && !matchMedia("(prefers-reduced-motion)").matches) {
      // The wider of the two layouts covers every view on the way.
      this.animation = { from, rows: from.holds(box) ? rows : this.rows, depth: Math.min(from.depth, box.depth), began: performance.now() };
    }
    byId("extent").style.height = `${(this.rows.length + 1) * ROW_HEIGHT}px`;
  }

  /** Zooms out to the nearest caller that is wider. */
  zoomOut() {
    let box = this.focus;
    while (box.parent && box.total === this.focus.total) box = box.parent;
    this.askForZoom(box);
  }

  /** Selects a box, zooming and scrolling as far as needed to show it. @param {Box} box @param {boolean} [mayBeNarrow] */
  select(box, mayBeNarrow = false) {
    this.selected = box;
    /** @param {Box} inner @param {Box} focus */
    const showsIn = (inner, focus) => inner.total * this.width >= 2 * NARROWEST * focus.total;
    const hasPlace = this.focus.holds(box) && (mayBeNarrow || showsIn(box, this.focus));
    if (!box.holds(this.focus) && !hasPlace) {
      let focus = box;
      while (focus.parent && showsIn(box, focus.parent)) focus = focus.parent;
      this.askForZoom(focus);
    }
    this.reveal(box);
    this.repaint();
    this.onChange();
  }

  /** @param {Box} box */
  reveal(box) {
    const { scroller } = this;
    const top = box.depth * ROW_HEIGHT;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + 2 * ROW_HEIGHT - scroller.clientHeight), top - ROW_HEIGHT);
  }

  /** Returns where a box ends, from the top of the window. @param {Box} box */
  footOf(box) {
    return byId("extent").getBoundingClientRect().top + (box.depth + 1) * ROW_HEIGHT;
  }

  /** Returns the box under the pointer, however narrow. @param {MouseEvent} event @returns {Box | undefined} */
  boxAt(event) {
    const bounds = byId("extent").getBoundingClientRect();
    const row = this.rows[Math.floor((event.clientY - bounds.top) / ROW_HEIGHT)];
    const weight = this.focus.start + ((event.clientX - bounds.left) / this.width) * this.focus.total;
    /** @param {Span} span */
    const covers = (span) => span.start <= weight && weight < span.start + span.total;
    return row?.boxes.find(covers) ?? row?.slivers.find(covers)?.siblings.find(covers);
  }

  /** Puts an outline on a box, or hides it. @param {HTMLElement} outline @param {Box | undefined} box */
  place(outline, box) {
    const { focus } = this;
    outline.hidden = !box || this.animation !== null || box.depth >= this.rows.length || !(focus.holds(box) || box.holds(focus));
    if (!box || outline.hidden) return;
    const scale = this.width / focus.total;
    outline.style.left = `${Math.max(0, box.start - focus.start) * scale}px`;
    outline.style.top = `${box.depth * ROW_HEIGHT}px`;
    outline.style.width = `${Math.max(2, Math.min(box.total, focus.total) * scale - 1)}px`;
    outline.style.height = `${ROW_HEIGHT - 1}px`;
  }

  repaint() {
    if (this.paintPending) return;
    this.paintPending = true;
    requestAnimationFrame(() => {
      this.paintPending = false;
      this.paint();
    });
  }

  paint() {
    const { animation, focus, painter, scroller } = this;
    const progress = animation ? (performance.now() - animation.began) / ZOOM_MILLISECONDS : 1;
    if (animation && progress < 1) {
      const { from } = animation;
      const left = (1 - progress) ** 3;
      const view = { start: focus.start + (from.start - focus.start) * left, total: focus.total + (from.total - focus.total) * left };
      painter.paint(animation.rows, view, animation.depth, scroller.scrollTop);
      this.repaint();
    } else {
      this.animation = null;
      painter.paint(this.rows, focus, focus.depth, scroller.scrollTop);
    }
    this.place(byId("cursor"), this.selected.parent ? this.selected : undefined);
  }
}
