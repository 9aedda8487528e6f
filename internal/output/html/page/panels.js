// Fills the header, the thread list and the legend.

/** @param {About} about */
function showFacts(about) {
  const facts = [
    count(about.samples, "sample"),
    about.lost ? `${about.lost.toLocaleString("en-US")} lost` : "",
    about.period ? `${about.event} at ${Math.round(1e9 / about.period)} Hz` : about.event,
    about.duration ? duration(about.duration) : "",
    about.start ? new Date(about.start).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" }) : "",
  ];
  byId("facts").textContent = facts.filter(Boolean).join("  ·  ");
}

/** A comparison is in doubt if either side is. @param {About} about @param {About | undefined} base */
function showWarnings(about, base) {
  const warnings = [...about.warnings, ...(base?.warnings ?? []).map((warning) => `in the base, ${warning}`)];
  byId("warnings").replaceChildren(...warnings.map((warning) => element("li", "", element("b", "guessed", "Warning: "), warning)));
  byId("warnings").hidden = warnings.length === 0;
}

/** Says how much of the graph can be trusted. @param {Tree} tree @param {About} about */
function showTrust(tree, { unchecked }) {
  const { total } = tree.root;
  const truncated = tree.stacksWith((func) => func.kind === "truncated").weight;
  const guessed = tree.stacksWith((func) => func.kind === "guessed").weight;
  const doubtful = tree.stacksWith((func) => isWarning(func.kind)).weight;
  /** @param {string} className @param {number} weight @param {string} label */
  const figure = (className, weight, label) => element("span", "", element("b", className, percent(weight, total)), ` ${label} `);
  /** @param {string} className @param {number} weight */
  const segment = (className, weight) => {
    const node = element("span", className);
    node.style.flexGrow = String((100 * weight) / total);
    node.hidden = weight === 0;
    return node;
  };
  byId("trust").hidden = total === 0;
  byId("trust").title = unchecked ? "The stacks come from another tool's file, which does not say whether they are right or whole." : "";
  const rest = unchecked ? "muted" : "exact";
  byId("trust-text").replaceChildren(
    figure(rest, total - truncated, unchecked ? "not checked" : "complete"),
    guessed ? figure("guessed", guessed, "with a guess") : "",
    truncated ? figure("truncated", truncated, "truncated") : "",
  );
  byId("trust-bar").replaceChildren(segment(rest, total - doubtful), segment("guessed", doubtful - truncated), segment("truncated", truncated));
}

/**
 * Lists all threads, each process, each name that threads share, and each thread.
 * @param {HTMLSelectElement} select @param {Profile} profile
 * @returns {(Set<number> | null)[]} The threads of each option.
 */
function listThreads(select, { about: { threads }, samples }) {
  const weights = threads.map(() => 0);
  for (const { thread, weight } of samples) weights[thread] += weight;
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  /** @type {(Set<number> | null)[]} */
  const choices = [null];
  select.append(new Option(`All threads (${new Set(threads.map((t) => t.tid)).size})`));

  /** @param {string} title @param {(thread: Thread) => string} labelOf */
  const addSection = (title, labelOf) => {
    /** @type {Map<string, {members: Set<number>, weight: number}>} */
    const groups = new Map();
    threads.forEach((thread, index) => {
      const group = groups.get(labelOf(thread)) ?? { members: new Set(), weight: 0 };
      group.members.add(index);
      group.weight += weights[index];
      groups.set(labelOf(thread), group);
    });
    if (title !== "Threads" && (groups.size === 1 || groups.size === threads.length)) return;
    const section = document.createElement("optgroup");
    section.label = title;
    for (const [label, { members, weight }] of [...groups].sort((a, b) => b[1].weight - a[1].weight)) {
      section.append(new Option(`${label} · ${percent(weight, total)}`));
      choices.push(members);
    }
    select.append(section);
  };
  addSection("Processes", (t) => `${t.process || "process"} (${t.pid})`);
  addSection("Thread names", (t) => t.name || "no name");
  addSection("Threads", (t) => `${t.name || "thread"} (${t.tid})`);
  select.hidden = threads.length < 2;
  return choices;
}

/** @param {Palette} palette @param {string} kind @param {boolean} inlined */
function swatch(palette, kind, inlined) {
  const node = element("span", "swatch");
  node.style.backgroundColor = palette.color(kind, inlined);
  if (isWarning(kind)) node.style.backgroundImage = `repeating-linear-gradient(135deg, ${palette.stripe} 0 2px, transparent 2px 5px)`;
  return node;
}

/** @param {Palette} palette */
function showChangeLegend(palette) {
  /** @param {number} change @param {string} label */
  const item = (change, label) => {
    const node = element("span", "swatch");
    node.style.backgroundColor = palette.changeColor(change);
    return element("li", "", node, label);
  };
  byId("legend").replaceChildren(item(-0.7, "smaller share than in the base"), item(0, "same"), item(0.7, "larger"));
}

/** Lists only what the profile has. @param {Profile} profile @param {Palette} palette */
function showLegend({ functions }, palette) {
  const present = new Set(functions.map((func) => func.kind));
  const kinds = Object.keys(KIND_COLORS).filter((kind) => present.has(kind));
  /** @param {string} kind */
  const item = (kind) => element("li", "", swatch(palette, kind, false), kind);
  const inlined = functions.find((func) => func.inlined);
  byId("legend").replaceChildren(
    ...kinds.filter((kind) => !isWarning(kind)).map(item),
    inlined ? element("li", "", swatch(palette, inlined.kind, true), element("i", "", "inlined")) : "",
    ...kinds.filter(isWarning).map(item),
  );
}
