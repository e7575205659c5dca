// Which lanes the timeline has: the processes as a tree, and beneath each its spans and events.

import { counted } from "./format.js";
import { endOf } from "./model.js";
import { threadLanes } from "./threadlanes.js";

const [LOWEST, HIGHEST] = [26, 46];
const ROOM = 286; // as in timeline.css
const MINOR_HEIGHT = 16;
const THREAD_HEIGHT = 20;
const MINOR_LANES = 5;
const NOTABLE_CPU_NS = 20e6;
const LARGE_TREE = 40;
const SMALL_BRANCH = 6;

/** A process and the fork that led to it are one branch, unless the fork has something to show. */
export function branchesOf(data, cpu) {
  const branches = [];
  const pending = data.processes
    .filter((each) => each.parent < 0)
    .map((process) => ({ process, depth: 0 }))
    .reverse();
  while (pending.length) {
    const branch = pending.pop();
    const first = branch.process;
    const isPassage = first.forked && first.execs && first.children.length === 1;
    const isDull =
      cpu[first.index + 1] < NOTABLE_CPU_NS &&
      !first.lost &&
      !first.unchecked &&
      !first.events.length;
    branch.members = isPassage && isDull ? [first, first.children[0]] : [first];
    branch.process = branch.members.at(-1);
    branch.start = first.start;
    branch.place = branches.push(branch) - 1;
    for (const process of [...branch.process.children].reverse())
      pending.push({ process, depth: branch.depth + 1, parent: branch });
  }
  // A branch's descendants are those after it, up to `last`.
  for (const branch of [...branches].reverse()) {
    branch.last ??= branch.place;
    if (branch.parent) branch.parent.last ??= branch.last;
  }
  return branches;
}

/** A span goes in the first lane of its thread that is free, which for nested ones is their depth. */
function minorLanes(data, process) {
  const { events } = data;
  const [threads, counters, marks] = [new Map(), new Map(), []];
  const listIn = (map, key) => map.get(key) ?? map.set(key, []).get(key);
  for (const row of process.events) {
    const type = events.types[events.type[row]];
    if (type.kind === "event") marks.push(row);
    else if (type.kind === "counter") listIn(counters, type.name).push(row);
    else {
      const levels = listIn(threads, events.thread[row]);
      const free = levels.find((rows) => endOf(data, rows.at(-1)) <= events.time[row]);
      if (free) free.push(row);
      else levels.push([row]);
    }
  }
  const spans = (index, label = `thread ${data.threads[index]?.tid ?? ""}`) =>
    (threads.get(index) ?? []).map((rows, depth) => ({
      kind: "spans",
      rows,
      thread: index,
      label: depth ? "" : label,
    }));
  const withSpans = (lane) => [
    { ...lane, rows: lane.rows.filter((row) => events.types[events.type[row]].kind === "event") },
    ...lane.threads.flatMap((each) => spans(each.index, lane.threads[1] ? undefined : "spans")),
  ];
  const unowned = [...threads.keys()].filter((index) => !process.isThreaded || index < 0);
  return [
    ...threadLanes(process).flatMap(withSpans),
    ...unowned.flatMap((index) => spans(index)),
    ...[...counters].map(([label, rows]) => ({ kind: "counter", rows, label })),
    ...(marks.length && data.subject === "recording" && !process.isThreaded
      ? [{ kind: "marks", rows: marks, label: "events" }]
      : []),
  ];
}

/** The processes of a branch and of all below it. */
export function familyOf(branches, branch) {
  return branches.slice(branch.place, branch.last + 1).flatMap((each) => each.members);
}

/** In a large tree, such as a build's, each small job is one lane, unless that hides a selection. */
function startsClosed(branches, branch, scope) {
  const below = branch.last - branch.place;
  if (branches.length < LARGE_TREE || !below || below >= SMALL_BRANCH) return false;
  const selected = familyOf(branches, branch).map((each) => scope.selected.has(each.index));
  return selected.every((each) => each === selected[0]);
}

const minorHeight = (lane) => (lane.kind === "thread" ? THREAD_HEIGHT : MINOR_HEIGHT);

/** A few processes share out the room that many would need. */
function processHeight(data, branches) {
  if (branches.length * LOWEST > ROOM || data.subject === "trace") return LOWEST;
  const minor = branches.flatMap((each) => (each.minor ??= minorLanes(data, each.process)));
  const taken = minor.reduce((sum, lane) => sum + minorHeight(lane), 0);
  const each = Math.floor((ROOM - taken) / branches.length);
  return Math.min(Math.max(each, LOWEST), HIGHEST);
}

/**
 * Each has its `top` and `height`. `flipped` has the processes that the reader opened or closed, and
 * `fits` tests a process against the search, if there is one.
 */
export function lanesOf(data, branches, scope, flipped, fits) {
  const shown = new Uint8Array(branches.length);
  for (const branch of [...branches].reverse()) {
    shown[branch.place] ||=
      scope.meets(branch.start, branch.process.end) && (!fits || branch.members.some(fits));
    if (shown[branch.place] && branch.parent) shown[branch.parent.place] = 1;
  }
  const lanes = [];
  const tall = processHeight(data, branches);
  let top = 0;
  const add = (lane, height) => {
    lanes.push({ ...lane, top, height });
    top += height;
  };
  for (let place = 0; place < branches.length; place++) {
    const branch = branches[place];
    if (!shown[place]) continue;
    const minor = (branch.minor ??= minorLanes(data, branch.process));
    const isOpen =
      flipped.has(branch.process.index) === (!fits && startsClosed(branches, branch, scope));
    // A closed branch shows the sum of all that is in it.
    const members = isOpen ? branch.members : familyOf(branches, branch);
    add(
      {
        kind: "process",
        branch,
        members,
        expanded: branch.last > place || minor.length ? isOpen : undefined,
      },
      tall,
    );
    if (!isOpen) {
      place = branch.last;
      continue;
    }
    const isWhole =
      scope.selected.has(branch.process.index) ||
      branches.length === 1 ||
      minor.length <= MINOR_LANES + 1;
    for (const lane of isWhole ? minor : minor.slice(0, MINOR_LANES))
      add({ ...lane, branch }, minorHeight(lane));
    if (!isWhole)
      add(
        {
          kind: "more",
          branch,
          label: `${counted(minor.length - MINOR_LANES, "more lane")}: select the process`,
        },
        MINOR_HEIGHT,
      );
  }
  return { lanes, height: top };
}
