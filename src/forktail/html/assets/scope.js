// The processes and the range of time that the reader has selected, which filter everything.

import { counted, moment, number } from "./format.js";
import { depending, get, set } from "./state.js";

const SCOPE = ["p", "th", "t", "focus", "hide"];

/** `compute`, called again only when the scope or one of these names changes. */
export function scoped(compute, ...names) {
  return depending([...SCOPE, ...names], compute);
}

/** "2-4,9" are the processes p2 to p4, and p9. */
function parse(text, count) {
  const indexes = new Set();
  for (const part of text.split(",")) {
    const [first, last = first] = part.split("-").map(Number);
    for (let id = Math.max(Math.ceil(first), 1); id <= Math.min(last, count); id++)
      indexes.add(id - 1);
  }
  return indexes;
}

function selectionText(indexes) {
  const runs = [];
  for (const id of [...new Set(indexes)].map((index) => index + 1).sort((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === id - 1) runs.at(-1)[1] = id;
    else runs.push([id, id]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(",");
}

export function select(indexes) {
  set({ p: selectionText(indexes), th: "" });
}

export function selectThreads(indexes) {
  set({ th: selectionText(indexes), p: "" });
}

class Scope {
  constructor(data) {
    this.data = data;
    this.threads = parse(get("th"), data.threads.length);
    // What is not recorded by thread is shown for the selected threads' processes.
    const owners = [...this.threads].map((index) => data.threads[index].process);
    this.selected = this.threads.size ? new Set(owners) : parse(get("p"), data.processes.length);
    const [from, until] = get("t").split(",").map(Number);
    this.ranged = from >= 0 && until > from && from < data.duration;
    this.from = this.ranged ? from : 0;
    this.until = this.ranged ? Math.min(until, data.duration) : data.duration;
    this.length = this.until - this.from;
    // These are by a process's index plus one, since rows that belong to none have -1.
    const everyone = [{ start: 0, end: data.duration }, ...data.processes];
    this.chosen = Uint8Array.from(
      everyone,
      (_, place) => !this.selected.size || this.selected.has(place - 1),
    );
    this.active = this.chosen.map(
      (chosen, place) => chosen && this.meets(everyone[place].start, everyone[place].end),
    );
    this.within = this.chosen.map(
      (chosen, place) =>
        chosen && (!this.ranged || (everyone[place].start >= from && everyone[place].end <= until)),
    );
  }

  meets(start, end = start) {
    return !this.ranged || (end >= this.from && start <= this.until);
  }

  /** Whether a process is selected, and ran during the range. */
  has(process) {
    return this.active[process + 1] === 1;
  }

  hasThread(thread) {
    return !this.threads.size || this.threads.has(thread);
  }

  get processes() {
    return this.data.processes.filter((each) => this.has(each.index));
  }

  /** A time, as exactly as it can be told on the screen. */
  moment(time, precision = this.length / 500) {
    return this.data.clockless ? `#${number(time)}` : moment(time, precision, this.until);
  }

  /** Moves the range, and keeps it inside the recording. */
  setRange(from, until, nudge = false) {
    const whole = this.data.duration;
    const length = Math.round(
      Math.min(Math.max(until - from, this.data.clockless ? 2 : 100), whole),
    );
    const start = Math.round(Math.min(Math.max(from, 0), whole - length));
    set({ t: length < whole ? `${start},${start + length}` : "" }, nudge);
  }

  zoom(factor, around = this.from + this.length / 2) {
    this.setRange(
      around - (around - this.from) * factor,
      around + (this.until - around) * factor,
      true,
    );
  }

  pan(part) {
    this.setRange(this.from + this.length * part, this.until + this.length * part, true);
  }
}

/** A function that gives the present scope. */
export function scopeOf(data) {
  return scoped(() => new Scope(data));
}

/** Who some processes were, in a few words. */
export function who(data, indexes) {
  const processes = [...new Set(indexes)].map((index) => data.processes[index]);
  const [{ name, id, command }] = processes;
  if (processes.length === 1) return id || command ? `${name} (${id ?? command})` : name;
  const names = [...new Set(processes.map((each) => each.name))];
  const listed = names.slice(0, 3).join(", ") + (names.length > 3 ? ", …" : "");
  return `${counted(processes.length, data.subject === "trace" ? "lane" : "process")}: ${listed}`;
}
