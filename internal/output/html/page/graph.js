// Keeps the zoom, the selection and the scroll position, and repaints when they change.

const ZOOM_MILLISECONDS = 160;

class Graph {
  /** @param {Tree} tree @param {Palette} palette @param {() => void} onChange */
  constructor(tree, palette, onChange) {
    this.scroller = byId("graph");
    this.painter = new Painter(/** @type {HTMLCanvasElement} */ (byId("canvas")), palette);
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
    this.width = Math.max(1, byId("extent").clientWidth);
    this.painter.resize(this.width, this.scroller.clientHeight);
    this.zoom(this.focus);
    this.paint();
  }

  /** @param {Tree} tree */
  show(tree) {
    this.tree = tree;
    this.painter.comparison = tree.comparison;
    this.focus = this.selected = tree.root;
    this.scroller.scrollTop = 0;
    this.zoom(tree.root);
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
    this.repaint();
    this.onChange();
  }

  /** Zooms out to the nearest caller that is wider. */
  zoomOut() {
    let box = this.focus;
    while (box.parent && box.total === this.focus.total) box = box.parent;
    this.zoom(box);
  }

  /** Selects a box, zooming and scrolling as far as needed to show it. @param {Box} box */
  select(box) {
    this.selected = box;
    /** @param {Box} focus */
    const showsIn = (focus) => box.total * this.width >= 2 * NARROWEST * focus.total;
    if (!box.holds(this.focus) && !(this.focus.holds(box) && showsIn(this.focus))) {
      let focus = box;
      while (focus.parent && showsIn(focus.parent)) focus = focus.parent;
      this.zoom(focus);
    }
    const { scroller } = this;
    const top = box.depth * ROW_HEIGHT;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + 2 * ROW_HEIGHT - scroller.clientHeight), top - ROW_HEIGHT);
    this.repaint();
    this.onChange();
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
