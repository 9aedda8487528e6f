// Connects the controls to the graph.

class Page {
  /** @param {Profile} profile @param {Profile | null} base */
  constructor(profile, base) {
    this.profile = profile;
    this.base = base;
    this.showsBase = false;
    this.inverted = false;
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.threadList = /** @type {HTMLSelectElement} */ (byId("threads"));
    this.help = /** @type {HTMLDialogElement} */ (byId("help"));
    this.threadChoices = listThreads(this.threadList, profile);
    this.graph = new Graph(new Tree(profile, null, false), new Palette(false), () => this.showState());
    this.tooltip = new Tooltip(this.graph);

    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    prefersDark.addEventListener("change", () => this.setDark(prefersDark.matches));
    this.setDark(prefersDark.matches);
    showFacts(profile.about);
    showWarnings(profile.about, base?.about);
    showTrust(this.graph.tree, profile.about);
    const empty = this.graph.tree.root.total === 0;
    byId("empty").hidden = !empty;
    byId("extent").hidden = byId("selection").hidden = empty;
    if (base) {
      byId("sides").hidden = false;
      this.threadList.hidden = true; // the two have different threads
      this.rebuild(false);
    }
    this.listen();
    this.graph.scroller.focus();
  }

  listen() {
    const { graph, tooltip } = this;
    /** Gives the keys back to the graph afterwards. @param {string} id @param {() => void} action */
    const onClick = (id, action) =>
      byId(id).addEventListener("click", () => {
        graph.scroller.focus();
        action();
      });
    onClick("top-down", () => this.rebuild(false));
    onClick("inverted", () => this.rebuild(true));
    onClick("show-new", () => this.showSide(false));
    onClick("show-base", () => this.showSide(true));
    onClick("reset", () => graph.zoom(graph.tree.root));
    onClick("theme", () => this.setDark(!graph.painter.palette.dark));
    onClick("show-help", () => this.help.showModal());
    this.threadList.addEventListener("change", () => this.rebuild(this.inverted));
    this.searchBox.addEventListener("input", () => this.search());

    const canvas = byId("canvas");
    canvas.addEventListener("mousemove", (event) => tooltip.follow(event));
    canvas.addEventListener("mouseleave", () => tooltip.hide());
    graph.scroller.addEventListener("scroll", () => tooltip.hide());
    canvas.addEventListener("click", (event) => {
      const box = graph.boxAt(event);
      if (box) graph.zoom((graph.selected = box));
    });
    document.addEventListener("keydown", (event) => {
      const action = event.ctrlKey || event.metaKey || event.altKey || this.help.open ? undefined : this.keysFor(event)[event.key];
      if (!action) return;
      event.preventDefault();
      action();
    });
  }

  /** @param {KeyboardEvent} event @returns {Record<string, () => void>} */
  keysFor({ target, shiftKey }) {
    const { graph } = this;
    if (target === this.searchBox) return { Enter: () => this.nextMatch(shiftKey ? -1 : 1), Escape: () => this.clearSearch() };
    if (target === this.threadList) return { Escape: () => graph.scroller.focus() };
    return {
      ...(target instanceof HTMLButtonElement ? {} : graphKeys(graph)),
      Escape: () => (graph.focus.parent ? graph.zoom(graph.tree.root) : this.clearSearch()),
      "/": () => {
        this.searchBox.focus();
        this.searchBox.select();
      },
      "?": () => this.help.showModal(),
      n: () => this.nextMatch(1),
      N: () => this.nextMatch(-1),
      i: () => this.rebuild(!this.inverted),
      b: () => this.showSide(!this.showsBase),
      t: () => this.threadList.focus(),
      d: () => this.setDark(!graph.painter.palette.dark),
    };
  }

  /** @param {boolean} inverted */
  rebuild(inverted) {
    this.inverted = inverted;
    byId("top-down").ariaPressed = String(!inverted);
    byId("inverted").ariaPressed = String(inverted);
    const [shown, other] = this.base && this.showsBase ? [this.base, this.profile] : [this.profile, this.base];
    const tree = new Tree(shown, this.threadChoices[this.threadList.selectedIndex], inverted);
    if (other) tree.comparison = new Comparison(tree, new Tree(other, null, inverted), this.showsBase);
    this.graph.show(tree);
    showFacts(shown.about);
    showTrust(tree, shown.about);
    this.search();
  }

  /** @param {boolean} base */
  showSide(base) {
    if (!this.base) return;
    this.showsBase = base;
    byId("show-new").ariaPressed = String(!base);
    byId("show-base").ariaPressed = String(base);
    this.rebuild(this.inverted);
  }

  search() {
    const { graph } = this;
    const query = this.searchBox.value;
    const search = (graph.painter.search = query ? new Search(graph.tree, query) : null);
    const result = search?.weight ? `${percent(search.weight, graph.tree.root.total)} matched` : "No match";
    byId("matches").textContent = search ? result : "";
    graph.repaint();
  }

  clearSearch() {
    this.searchBox.value = "";
    this.search();
    this.graph.scroller.focus();
  }

  /** @param {1 | -1} direction */
  nextMatch(direction) {
    const box = this.graph.painter.search?.step(direction);
    if (!box) return;
    this.graph.scroller.focus();
    this.graph.select(box);
  }

  /** @param {boolean} dark */
  setDark(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.graph.painter.palette = new Palette(dark);
    if (this.base) showChangeLegend(this.graph.painter.palette);
    else showLegend(this.profile, this.graph.painter.palette);
    this.graph.repaint();
  }

  showState() {
    this.tooltip.hide();
    showSelection(this.graph);
    byId("reset").toggleAttribute("disabled", !this.graph.focus.parent);
  }
}

const [data, baseData] = ["data", "base"].map((id) => JSON.parse(byId(id).textContent || "null"));
new Page(new Profile(data, baseData !== null), baseData && new Profile(baseData, true));
