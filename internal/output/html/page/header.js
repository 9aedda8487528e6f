// Fills the header: what was recorded, what was left out, and how far the rest can be trusted.

import { EXACT, GUESSED, TRUNCATED } from "./profile.js";
import { byId, count, dateOf, duration, element, percent, rankedShares, titled } from "./text.js";
/** @import { Measure } from "./compare.js" */
/** @import { Group, Groups } from "./groups.js" */
/** @import { About } from "./profile.js" */
/** @import { Slice } from "./slice.js" */

/** @param {About} about */
export function showFacts(about) {
  const event = about.event === "samples" ? "" : about.event;
  const facts = [
    count(about.samples, "sample"),
    about.period ? `${event} at ${Math.round(1e9 / about.period)} Hz` : event,
    about.duration ? duration(about.duration) : "",
    dateOf(about.start),
  ];
  byId("facts").textContent = facts.filter(Boolean).join("  ·  ");
}

/** A comparison is in doubt if either side is. @param {About} about @param {About | undefined} base */
export function showWarnings(about, base) {
  const warnings = [...about.warnings, ...(base?.warnings ?? []).map((warning) => `in the base, ${warning}`)];
  byId("warnings").replaceChildren(...warnings.map((warning) => element("li", "", element("b", "guessed", "Warning: "), warning)));
  byId("warnings").hidden = warnings.length === 0;
}

/** @param {string} label @param {...(Node | string)} text */
function note(label, ...text) {
  return element("li", "", element("b", "", `${label}: `), ...text);
}

/** @param {Slice} slice @param {Group} group @param {{about: About, measure: Measure} | null} base */
export function showNotes(slice, group, base) {
  const { about } = slice.profile;
  const notes = [];
  if (base) notes.push(baseNote(base.about, base.measure));
  if (about.countsWaits) notes.push(waitsNote(slice, group));
  if (group.note) notes.push(note("Process", element("code", "", group.note.replace("\n", ", "))));
  byId("notes").replaceChildren(...notes);
}

/** Says what the command line has left out. @param {About} about */
export function showChoices({ choices, clock }) {
  const notes = [];
  if (choices.length) notes.push(note("Filtered", element("code", "", choices.join(" "))));
  if (clock?.grain) notes.push(note("Times", `there were so many samples that they are kept only to within ${duration(clock.grain * 1e9)}`));
  byId("choices").replaceChildren(...notes);
}

/** @param {About} about @param {Measure} measure */
function baseNote(about, measure) {
  const { wholes, scale } = measure;
  const name = [about.file, about.title, dateOf(about.start)].filter(Boolean).join(" · ");
  const change = scale.hasAmounts
    ? [element("b", "", measure.spellGrowth(wholes)), `, ${measure.describeAmounts(wholes)}`]
    : [`only shares can be compared, since it measures ${about.event}`];
  return note("Base", element("span", "muted", `${name}.`), " In all ", ...change);
}

/** @param {Slice} slice @param {Group} group */
function waitsNote({ profile: { about, cause }, weights, total }, group) {
  const byCause = new Float64Array(about.causes.length + 1);
  weights.forEach((weight, stack) => (byCause[cause[stack]] += weight));
  const threads = new Set(about.threads.filter((_, i) => group.members?.has(i) ?? true).map((t) => `${t.pid} ${t.tid}`)).size;
  const summed = `${duration(total)} is the sum over ${count(threads, "thread")}, so it can be longer than the recording. `;
  if (about.causes.length === 0) return note("Time", summed, "No sample is marked as a wait.");
  const listed = rankedShares(about.causes.map((name, i) => ({ name, weight: byCause[i + 1] })), total);
  const waiting = element("b", "waiting", `${percent(total - byCause[0], total)} waiting`);
  return note("Time", summed, waiting, listed ? ` (${listed})` : "", `, ${percent(byCause[0], total)} running`);
}

/** Each weight is in one part of the bar, so the figures add up. @param {Slice} slice */
export function showTrust({ profile: { about, trust, weight }, weights, total }) {
  const sums = [0, 0, 0];
  weights.forEach((own, stack) => (sums[trust[stack]] += own));
  // Nothing says whose the missing samples were, so each part of the profile gets its share.
  const kept = weight.reduce((sum, own) => sum + own, 0);
  const chosen = kept ? total / kept : 1;
  const lost = chosen * about.lost * (kept / about.samples || 1);
  const dropped = chosen * about.droppedWeight;
  /** @type {[string, number, string, string][]} */
  const parts = [
    about.unchecked
      ? ["muted", sums[EXACT], "not checked", "The stacks come from another tool's file, which does not say whether they are right or whole."]
      : ["exact", sums[EXACT], "exact", "These stacks reach their root, and every step on the way is confirmed."],
    ["guessed", sums[GUESSED], "with a guess", "These stacks reach their root, but a caller may be missing at each [guessed]."],
    ["truncated", sums[TRUNCATED], "truncated", "These stacks lack their outer callers, whose totals are too low by that much."],
    ["dropped", dropped, "dropped", "--exact-only has left out these stacks, which were truncated or had a guess."],
    ["lost", lost, "lost", `${count(about.lost, "sample")} came faster than they could be read, and are in no view.`],
  ];
  const whole = total + dropped + lost;
  const shown = parts.filter(([, part], i) => part > 0 || i === 0);
  byId("trust").hidden = whole === 0;
  byId("trust-text").replaceChildren(...shown.map(([style, part, label, meaning]) =>
    titled(element("span", "", element("b", style, percent(part, whole)), ` ${label} `), meaning)));
  byId("trust-help").replaceChildren(...shown.flatMap(([style, , label, meaning]) => [element("dt", style, label), element("dd", "", meaning)]));
  byId("trust-bar").replaceChildren(...shown.map(([style, part]) => {
    const segment = element("span", style);
    segment.style.flexGrow = String((100 * part) / whole);
    segment.hidden = part === 0;
    return segment;
  }));
}

/** Lists all threads, each process, each name that threads share, and each thread. @param {HTMLSelectElement} select @param {Groups} groups */
export function listThreads(select, { all, processes, names, singles }) {
  select.append(new Option(all.label, all.key));
  /** @param {string} title @param {Group[]} groups */
  const addSection = (title, groups) => {
    const section = document.createElement("optgroup");
    section.label = title;
    for (const { label, key, weight } of groups) section.append(new Option(`${label} · ${percent(weight, all.weight)}`, key));
    select.append(section);
  };
  if (processes.length > 1) addSection("Processes", processes);
  if (names.length > 1 && names.length < singles.length) addSection("Thread names", names);
  addSection("Threads", singles);
  select.hidden = singles.length < 2 && processes.length < 2;
}
