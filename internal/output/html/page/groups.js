// Groups threads, for the list and the timeline.

/** @import { Profile, Thread } from "./profile.js" */

/**
 * @typedef {object} Group
 * @property {string} key Names it in the address.
 * @property {string} label
 * @property {string} note
 * @property {Set<number> | null} members Null stands for all.
 * @property {number} weight
 */

export class Groups {
  /** @param {Profile} profile */
  constructor({ about: { threads }, thread, weight }) {
    this.threads = threads;
    this.weights = threads.map(() => 0);
    weight.forEach((own, stack) => (this.weights[thread[stack]] += own));
    /** @type {Group} */
    this.all = {
      key: "", label: `All threads (${new Set(threads.map((t) => `${t.pid} ${t.tid}`)).size})`, note: "",
      members: null, weight: this.weights.reduce((sum, own) => sum + own, 0),
    };
    this.processes = this.by("process", (t) => `${t.process || "process"} (${t.pid})`, describeLaunch);
    this.names = this.by("name", (t) => t.name || "no name", () => "");
    this.singles = this.by("thread", (t) => (t.tid ? `${t.name || "thread"} (${t.tid})` : `${t.name || "threads"} of ${t.pid}`), describeLaunch);
    this.byKey = new Map([...this.processes, ...this.names, ...this.singles].map((group) => [group.key, group]));
  }

  /** Returns the heaviest first. @param {string} kind @param {(t: Thread) => string} labelOf @param {(t: Thread) => string} noteOf */
  by(kind, labelOf, noteOf) {
    /** @type {Map<string, Group>} */
    const groups = new Map();
    this.threads.forEach((thread, index) => {
      const label = labelOf(thread);
      const group = groups.get(label) ?? { key: `${kind} ${label}`, label, note: noteOf(thread), members: new Set(), weight: 0 };
      group.members?.add(index);
      group.weight += this.weights[index];
      groups.set(label, group);
    });
    return [...groups.values()].sort((a, b) => b.weight - a.weight);
  }

  /** @param {string} key */
  find(key) {
    return this.byKey.get(key) ?? this.all;
  }
}

/** @param {Thread} thread */
function describeLaunch({ command, parent }) {
  return [command, parent ? `started by process ${parent}` : ""].filter(Boolean).join("\n");
}
