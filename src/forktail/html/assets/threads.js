// Threads: how they join a page's tables, and their figures.

/** Gives each process its `threads`, and each thread the rows that are its own. */
export function linkThreads(data) {
  const { process, tid, name } = data.threads;
  const threads = name.map((_, index) => ({
    index,
    process: process[index],
    tid: tid[index],
    name: name[index],
    load: [],
    waits: [],
    events: [],
  }));
  for (const table of [data.cpu?.samples, data.cpu?.load, data.waits?.samples]) {
    if (table) table.process = table.thread.map((thread) => process[thread]);
  }
  for (const each of data.processes) each.threads = [];
  for (const each of threads) data.processes[each.process]?.threads.push(each);
  for (const each of data.processes) {
    // One thread that was renamed is still one, and a trace's CPU is no process.
    const tids = new Set(each.threads.map((thread) => thread.tid));
    each.isThreaded = each.pid !== undefined && (tids.size > 1 || tids.has(""));
  }
  data.threads = threads;
  if (!data.processes.some((each) => each.isThreaded)) return;
  const tables = { load: data.cpu?.load, waits: data.waits?.samples, events: data.events };
  for (const [list, table] of Object.entries(tables)) {
    table?.thread.forEach((thread, row) => threads[thread]?.[list].push(row));
  }
}

/** `cpu`, `waits` and `events` by thread, in the range, whether or not it is selected. */
export function threadFigures(data, scope) {
  const sampled = (view) => {
    const sums = new Float64Array(data.threads.length);
    const { thread = [], time, value, step } = view?.samples ?? {};
    thread.forEach((index, row) => {
      if (scope.meets((time[row] + 0.5) * step)) sums[index] += value[row];
    });
    return sums;
  };
  const count = (sum, row) => sum + data.events.weight[row] * scope.meets(data.events.time[row]);
  return {
    cpu: sampled(data.cpu),
    waits: sampled(data.waits),
    events: data.threads.map((each) => each.events.reduce(count, 0)),
  };
}

export function sumOver(threads, values) {
  return threads.reduce((sum, each) => sum + values[each.index], 0);
}

/** Lists of threads that have the same key. */
export function groupedBy(threads, keyOf) {
  const groups = new Map();
  for (const each of threads) {
    if (!groups.has(keyOf(each))) groups.set(keyOf(each), []);
    groups.get(keyOf(each)).push(each);
  }
  return [...groups.values()];
}

export function tidCount(threads) {
  return new Set(threads.map((each) => `${each.process} ${each.tid}`)).size;
}

/** Who some threads were, in a few words. */
export function whichThreads(threads) {
  const names = [...new Set(threads.map((each) => each.name || "thread"))];
  const listed = names.slice(0, 3).join(", ") + (names.length > 3 ? ", …" : "");
  if (tidCount(threads) > 1) return `${tidCount(threads)} threads: ${listed}`;
  return threads[0].tid ? `${listed} (tid ${threads[0].tid})` : listed;
}
