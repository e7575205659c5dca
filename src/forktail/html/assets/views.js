// The ways of weighing stacks, each within the scope, and what a reader must know of each.

import { duration, number, size } from "./format.js";
import { withUnnamed, waitsByCaller } from "./leaders.js";
import { NOT_BY_THREAD } from "./lensbar.js";
import { scoped } from "./scope.js";

export const LEAKS_ARE_UNTIMED =
  "A leak has no time. The range only picks the processes that ran during it.";

function addSamples(put, rows, scope) {
  const { process, thread, node, time, value, step } = rows;
  for (let row = 0; row < node.length; row++) {
    if (!scope.hasThread(thread[row])) continue;
    if (scope.chosen[process[row] + 1] && scope.meets((time[row] + 0.5) * step))
      put(node[row], value[row]);
  }
  return (
    step > scope.length / 50 &&
    scope.ranged &&
    `This page has the samples' times only to ${duration(step)}.`
  );
}

/** Time that is in no sample has no times, and counts where all of its process's life does. */
function addUnsampled(put, rows, scope) {
  if (scope.threads.size)
    return "Unsampled, system and agent time is not known by thread, and is left out.";
  let leftOut = 0;
  rows.process.forEach((process, row) => {
    if (scope.within[process + 1]) put(rows.node[row], rows.value[row]);
    else if (scope.has(process)) leftOut += rows.value[row];
  });
  return (
    leftOut > 0 &&
    `Unsampled, system and agent time has no times: up to ${duration(leftOut)} of it is left out of this range.`
  );
}

function addRows(put, { process, node }, values, scope) {
  for (let row = 0; row < node.length; row++)
    if (scope.has(process[row])) put(node[row], values[row]);
}

/** The view of leaks has some that may be none. */
function doubtfulLeaks(leaks, scope, write) {
  const bytes = { possible: 0, unfreed: 0 };
  leaks.process.forEach((process, row) => {
    const kind = leaks.kinds[leaks.kind[row]];
    if (kind in bytes && scope.has(process)) bytes[kind] += leaks.bytes[row];
  });
  const parts = [
    bytes.possible && `${write(bytes.possible)} that is only possibly lost`,
    bytes.unfreed && `${write(bytes.unfreed)} that was not scanned, and may still be in use`,
  ].filter(Boolean);
  return parts.length > 0 && `This includes ${parts.join(", and ")}.`;
}

/**
 * By name: a `title`, a `tint`, a `hue` and `write(value)`. For the scope, `summary()` is quick, and
 * `measure()` has a value for every node.
 */
export function viewsOf({ data, stacks, scope, mark, heap: figures }) {
  const { cpu, waits, sites, leaks } = data;
  const time = { write: duration };
  const heap = { write: (bytes) => mark + size(bytes), tint: "heap", hue: 150, part: "heap" };
  const all = {
    cpu: cpu && {
      ...time,
      title: "CPU",
      tint: "cpu",
      hue: 28,
      part: "cpu",
      add: (put) => [
        addSamples(put, cpu.samples, scope()),
        addUnsampled(put, cpu.rest, scope()),
        data.pruned.cpu,
      ],
    },
    "off-cpu": waits && {
      ...time,
      title: "Off-CPU",
      tint: "wait",
      hue: 208,
      part: "off-cpu",
      add: (put) => [addSamples(put, waits.samples, scope()), data.pruned["off-cpu"]],
    },
  };
  const bySite = (title, column, write) => ({
    ...heap,
    title,
    write: (value) => (mark || (figures().doubt(column, scope()) ? "~" : "")) + write(value),
    add: (put) => [
      addRows(put, sites, figures()[column], scope()),
      figures().doubt(column, scope()),
      figures().caveat(column, scope()),
      data.pruned.sites,
    ],
  });
  if (sites) {
    all.allocated = bySite("Allocated", "allocated", size);
    all.allocations = bySite("Calls", "allocations", number);
    all.peak = bySite("Peak", "peak", size);
    all.held = bySite("At end", "held", size);
    all.leaks = {
      ...heap,
      title: "Leaked",
      tint: "leak",
      hue: 355,
      add: (put) => [
        addRows(put, leaks, leaks.bytes, scope()),
        doubtfulLeaks(leaks, scope(), heap.write),
        scope().ranged && LEAKS_ARE_UNTIMED,
        data.pruned.leaks,
      ],
    };
  }
  for (const [name, { title, unit, part, rows }] of Object.entries(data.views ?? {}))
    all[name] = {
      ...(unit === "bytes" ? heap : { ...time, tint: "cpu", hue: 28 }),
      title,
      part,
      add: (put) => [
        addRows(put, rows, rows.value, scope()),
        scope().ranged &&
          "This view has no times. The range only picks the processes that ran during it.",
        data.pruned[name],
      ],
    };
  const views = Object.fromEntries(Object.entries(all).filter(([, view]) => view));
  for (const view of Object.values(views)) {
    const addWhole = view.add;
    view.add = (put, putAside = () => {}) => {
      const { homes } = stacks;
      if (!homes) return addWhole(put);
      return addWhole((node, value) =>
        homes[node] < 0 ? putAside(value) : put(homes[node], value),
      );
    };
    view.summary = scoped(() => {
      const byFunction = new Float64Array(stacks.functions.name.length);
      let unfocused = 0;
      const notes = view
        .add(
          (node, value) => (byFunction[stacks.functionAt[node]] += value),
          (value) => (unfocused += value),
        )
        .filter(Boolean);
      if (scope().threads.size && view !== views.cpu && view !== views["off-cpu"])
        notes.push(NOT_BY_THREAD);
      return { byFunction, notes, unfocused, whole: byFunction.reduce((a, b) => a + b) };
    });
    if (view === views.cpu) view.withUnnamed = scoped(() => withUnnamed(stacks, view));
    if (view === views["off-cpu"]) view.waits = scoped(() => waitsByCaller(stacks, view));
    view.measure = scoped(() => {
      const own = new Float64Array(stacks.size);
      view.add((node, value) => (own[node] += value));
      return { own, total: stacks.totals(own) };
    });
  }
  return views;
}

/** CPU time for each process's index plus one, in the range, whether or not it is selected. */
export function cpuByProcess(data, scope) {
  const sums = new Float64Array(data.processes.length + 1);
  if (!data.cpu) return sums;
  const { process, time, value, step } = data.cpu.samples;
  for (let row = 0; row < value.length; row++)
    if (scope.meets((time[row] + 0.5) * step)) sums[process[row] + 1] += value[row];
  data.cpu.rest.process.forEach((index, row) => {
    const { start, end } = data.processes[index] ?? { start: 0, end: data.duration };
    if (scope.meets(start) && scope.meets(end)) sums[index + 1] += data.cpu.rest.value[row];
  });
  return sums;
}
