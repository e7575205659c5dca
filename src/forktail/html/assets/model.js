// Joins a page's tables to its processes, and holds what its parts share.

import { heapIn } from "./heap.js";
import { throughLens } from "./lens.js";
import { scopeOf, scoped } from "./scope.js";
import { Stacks } from "./stacks.js";
import { depending } from "./state.js";
import { linkThreads, threadFigures } from "./threads.js";
import { cpuByProcess, viewsOf } from "./views.js";

export const UNFINISHED = -1;

function share(data, table, name) {
  for (const process of data.processes) process[name] = [];
  table?.process.forEach((index, row) => data.processes[index]?.[name].push(row));
}

function link(data) {
  const { processes, leaks } = data;
  processes.forEach((process, index) => {
    Object.assign(process, { index, children: [], lost: 0, scans: [] });
    processes[process.parent]?.children.push(process);
  });
  linkThreads(data);
  share(data, data.memory, "memory");
  share(data, data.cpu?.load, "load");
  share(data, data.sites?.moments, "moments");
  share(data, data.events, "events");
  leaks?.process.forEach((index, row) => {
    if (["lost", "indirect"].includes(leaks.kinds[leaks.kind[row]]))
      processes[index].lost += leaks.bytes[row];
  });
  for (const scan of data.scans ?? []) processes[scan.process].scans.push(scan);
  for (const gap of data.gaps)
    if (gap.hidesLeaks) gap.processes.forEach((index) => (processes[index].unchecked = true));
}

/** When an event ends. A span with no end lasts as long as its process. */
export function endOf(data, row) {
  const { time, duration, process } = data.events;
  if (duration[row] !== UNFINISHED) return time[row] + duration[row];
  return Math.max(data.processes[process[row]]?.end ?? data.duration, time[row]);
}

export function modelOf(data) {
  link(data);
  const stacks = data.tree && new Stacks(data);
  const model = {
    data,
    stacks: stacks && throughLens(stacks),
    scope: scopeOf(data),
    mark: data.estimated ? "~" : "",
  };
  model.heap = depending(["t"], () => heapIn(data, model.scope()));
  // For the parts that focus and hide do not apply to.
  model.unlensed = Object.assign(Object.create(model), { stacks });
  model.byThread = depending(["t"], () => threadFigures(data, model.scope()));
  model.omissions = [...Object.values(data.pruned), ...(data.events?.notes ?? [])];
  model.views = viewsOf(model);
  model.cpu = scoped(() => cpuByProcess(data, model.scope()));
  model.gaps = scoped(() =>
    data.gaps
      .map((gap) => ({ ...gap, here: gap.processes.filter((index) => model.scope().has(index)) }))
      .filter(
        (gap) =>
          (gap.here.length || !gap.processes.length) &&
          model.scope().meets(gap.from ?? 0, gap.until ?? Infinity),
      ),
  );
  return model;
}
