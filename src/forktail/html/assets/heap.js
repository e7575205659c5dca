// The heap's figures within a range of time, as recording/heap/timeline.py has them. A process's
// sites are read at a few moments, and each row of `levels` is a site's move since its row before.
// A row of `counts` is what a site allocated in one stretch of time.

import { duration, number, size } from "./format.js";
import { Columns } from "./series.js";

/** The moment nearest to a time; -1 if that is the start, when the heap was empty. */
function nearest(process, { moments, levels }, when) {
  if (when >= process.end) return [process.moments.at(-1), 0];
  if (when <= process.start) return [-1, 0];
  let [found, away] = [-1, when - process.start];
  for (const moment of process.moments) {
    if (isKept(process, levels, moment) && Math.abs(moments.time[moment] - when) <= away)
      [found, away] = [moment, Math.abs(moments.time[moment] - when)];
  }
  return [found, away];
}

function isKept(process, levels, moment) {
  return (process.moments.at(-1) - moment) % levels.stride === 0;
}

/** By process, how many allocations it had made by a time: about, at least, at most; and in all. */
function pacesAt({ sites, processes }, when) {
  const { process, time, count } = sites.paces;
  const found = processes.map(() => ({ about: 0, least: 0, most: 0, all: 0 }));
  for (let row = 0; row < time.length; row++) {
    const own = found[process[row]];
    own.all = count[row];
    if (time[row] > when) continue;
    own.about = own.least = own.most = count[row];
    if (process[row + 1] !== process[row] || time[row] === when) continue;
    const part = (when - time[row]) / (time[row + 1] - time[row]);
    own.about += Math.floor((count[row + 1] - count[row]) * part);
    own.most = count[row + 1];
  }
  return found;
}

/** Columns by site; and by process, the `least` and `most` calls, and whether they are `exact`. */
function countsIn(data, scope) {
  const { sites, processes } = data;
  const { site, begin, end, beginCount, endCount, allocations } = sites.counts;
  const [from, until] = scope.ranged ? [scope.from, scope.until] : [-Infinity, Infinity];
  const [early, late] = [pacesAt(data, from), pacesAt(data, until)];
  const columns = [allocations, sites.counts.allocated_bytes, sites.counts.temporary];
  const sums = columns.map(() => new Float64Array(sites.process.length));
  const known = processes.map(() => ({ all: 0, inside: 0, touched: 0, calls: 0 }));
  for (let row = 0; row < site.length; row++) {
    const index = sites.process[site[row]];
    const own = known[index];
    own.all += allocations[row];
    if (begin[row] >= until || end[row] <= from) continue;
    const length = Math.max(endCount[row] - beginCount[row], 1);
    const low = from <= begin[row] ? 0 : (early[index].about - beginCount[row]) / length;
    const high = until >= end[row] ? 1 : (late[index].about - beginCount[row]) / length;
    for (let n = 0; n < columns.length; n++)
      sums[n][site[row]] += Math.floor(columns[n][row] * high) - Math.floor(columns[n][row] * low);
    own.touched += allocations[row];
    if (from <= begin[row] && until >= end[row]) own.inside += allocations[row];
  }
  sites.process.forEach((index, row) => (known[index].calls += sums[0][row]));
  const bounds = known.map(({ all, inside, touched, calls }, index) => {
    const [first, last] = [early[index], late[index]];
    const least = Math.min(Math.max(last.least - first.most - (last.all - all), inside), calls);
    const most = Math.max(Math.min(last.most - first.least, touched), calls);
    return { least, most, exact: inside === touched || !most };
  });
  return { allocations: sums[0], allocated: sums[1], temporary: sums[2], bounds };
}

/** Columns by site, and `highest`, `resident` and `calls` by process. The selection plays no part. */
export function heapIn(data, scope) {
  const { sites, processes } = data;
  const { moments, levels } = sites;
  const column = (like) => new Float64Array(like.length);
  // For each moment, whether its moves are in each figure.
  const [byEnd, inRange, byPeak] = Array.from({ length: 3 }, () => column(moments.time));
  const [highest, resident, calls, offBy] = Array.from({ length: 4 }, () => column(processes));
  const [isCut, ownsPeak] = [new Uint8Array(processes.length), new Uint8Array(processes.length)];

  for (const process of processes) {
    const { index, start, end } = process;
    if (!scope.meets(start, end)) continue;
    [resident[index], ownsPeak[index]] = [process.rss ?? 0, scope.meets(sites.peakTimes[index])];
    if (!process.moments.length) continue;
    if (scope.meets(start) && scope.meets(end)) {
      for (const moment of process.moments) byEnd[moment] = inRange[moment] = 1;
      continue;
    }
    const [[first, early], [last, late]] = [
      nearest(process, sites, scope.from),
      nearest(process, sites, scope.until),
    ];
    let peak = first;
    for (const moment of process.moments) {
      const isInside = moment > first && moment <= last && isKept(process, levels, moment);
      if (isInside && moments.heap[moment] > (moments.heap[peak] ?? 0)) peak = moment;
    }
    for (const moment of process.moments) {
      [byEnd[moment], inRange[moment], byPeak[moment]] = [
        moment <= last,
        moment > first && moment <= last,
        moment <= peak,
      ];
    }
    [isCut[index], offBy[index], resident[index]] = [
      1,
      Math.max(early, late),
      new Columns(scope.from, scope.until, 1).memory(data, [process], "rss")[0],
    ];
  }

  const add = (weights) => {
    const sums = column(sites.process);
    for (let row = 0; row < levels.site.length; row++)
      sums[levels.site[row]] += levels.live_bytes[row] * weights[levels.moment[row]];
    return sums;
  };
  const peak = add(byPeak).map((bytes, row) =>
    ownsPeak[sites.process[row]] ? sites.peak[row] : bytes,
  );
  const { allocations, allocated, temporary, bounds } = countsIn(data, scope);
  sites.process.forEach((index, row) => {
    highest[index] += peak[row];
    calls[index] += allocations[row];
  });

  /** Why a figure of the selected processes is an estimate, if it is. */
  function explain(name, selection) {
    const cut = processes.filter(({ index }) => isCut[index] && selection.has(index));
    if (!cut.length) return false;
    if (name === "peak")
      return (
        cut.some(({ index }) => !ownsPeak[index]) &&
        "A peak in a range is its highest reading, and may have been higher."
      );
    if (name !== "held") {
      const sum = (side) =>
        number(selection.processes.reduce((n, { index }) => n + bounds[index][side], 0));
      return (
        cut.some(({ index }) => !bounds[index].exact) &&
        `An edge of the range falls between readings: it has from ${sum("least")} to ${sum("most")} calls, and their bytes and sites are estimated.`
      );
    }
    const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);
    const slack = most(cut.flatMap((each) => each.moments.map((moment) => moments.slack[moment])));
    const away = duration(most(cut.map(({ index }) => offBy[index])));
    return `Bytes in use are from the readings nearest to the range's ends, up to ${away} away${slack ? `; a busy site may be off by ${size(2 * slack)}` : ""}.`;
  }

  /** What an exact figure of several processes must not be taken for. */
  function caveat(name, selection) {
    const count = selection.processes.filter(({ index }) => highest[index]).length;
    if (count < 2) return false;
    if (name === "peak")
      return `The peak here is the sum of ${number(count)} processes' own peaks, which need not have come at one time.`;
    return name === "held" && "This is the sum of what each process held at its own end.";
  }
  const doubts = new WeakMap();
  return {
    allocated,
    allocations,
    temporary,
    held: add(byEnd),
    change: add(inRange),
    peak,
    highest,
    resident,
    calls,
    caveat,
    doubt: (name, selection) =>
      ((doubts.get(selection) ?? doubts.set(selection, {}).get(selection))[name] ??= explain(
        name,
        selection,
      )),
  };
}
