// The heap's figures within a range of time. A process's sites are read at a few moments, and each
// row of `counts` and `levels` is a site's move since its row before.

import { duration, size } from "./format.js";
import { Columns } from "./series.js";

/** How many allocations a process had made by some time, between those that are known. */
function paceOf(process, { time, allocations }, counted) {
  const points = [[process.start, 0]];
  let sum = 0;
  for (const moment of process.moments) {
    sum += counted[moment];
    points.push([
      Math.max(time[moment], points.at(-1)[0]),
      Math.max(allocations[moment], sum, points.at(-1)[1]),
    ]);
  }
  const at = (when) => {
    const next = points.findIndex(([reached]) => reached > when);
    if (next < 1) return points.at(next)[1];
    const [[t0, done0], [t1, done1]] = points.slice(next - 1);
    return done0 + ((done1 - done0) * (when - t0)) / (t1 - t0);
  };
  return { at, done: points.slice(1).map(([, done]) => done) };
}

/** The moment nearest to a time; -1 if that is the start, when the heap was empty. */
function nearest(process, { moments, levels }, when, mayBeStart = true) {
  let [found, away] = [-1, mayBeStart ? Math.abs(when - process.start) : Infinity];
  for (const moment of process.moments) {
    const isKept = (process.moments.at(-1) - moment) % levels.stride === 0;
    if (isKept && Math.abs(moments.time[moment] - when) <= away)
      [found, away] = [moment, Math.abs(moments.time[moment] - when)];
  }
  return [found, away];
}

/** Of a process that the range cuts, when its heap was highest there; null if its own peak is there. */
function peakTime(data, process, scope) {
  const { time, heap } = data.memory;
  const highest = (rows) =>
    rows.reduce((best, row) => (heap[row] > heap[best] ? row : best), rows[0]);
  const inside = process.memory.filter((row) => scope.meets(time[row]));
  if (!inside.length) return scope.from + scope.length / 2;
  return heap[highest(inside)] === heap[highest(process.memory)] ? null : time[highest(inside)];
}

/** Columns by site, and `highest`, `resident` and `calls` by process. The selection plays no part. */
export function heapIn(data, scope) {
  const { sites, processes } = data;
  const { moments, counts, levels } = sites;
  const column = (like) => new Float64Array(like.length);
  // For each moment, how much of its moves is in each figure.
  const [share, byEnd, inRange, byPeak, byRise, counted] = Array.from({ length: 6 }, () =>
    column(moments.time),
  );
  const [highest, resident, calls, offBy] = Array.from({ length: 4 }, () => column(processes));
  const [isCut, ownsPeak] = [new Uint8Array(processes.length), new Uint8Array(processes.length)];
  for (let row = 0; row < counts.site.length; row++)
    counted[counts.moment[row]] += counts.allocations[row];

  for (const process of processes) {
    const { index, start, end } = process;
    if (!scope.meets(start, end) || !process.moments.length) continue;
    [highest[index], resident[index], ownsPeak[index]] = [process.peak, process.rss, 1];
    if (scope.meets(start) && scope.meets(end)) {
      for (const moment of process.moments) share[moment] = byEnd[moment] = inRange[moment] = 1;
      continue;
    }
    const [from, until] = [Math.max(scope.from, start), scope.until < end ? scope.until : Infinity];
    const pace = paceOf(process, moments, counted);
    const [low, high] = [pace.at(from), pace.at(until)];
    const [[first, early], [last, late]] = [
      nearest(process, sites, from),
      until < end ? nearest(process, sites, until) : [Infinity, 0],
    ];
    const peakAt = peakTime(data, process, scope);
    const peak = peakAt === null ? -1 : nearest(process, sites, peakAt, false)[0];
    let before = 0;
    process.moments.forEach((moment, place) => {
      [byEnd[moment], inRange[moment], byPeak[moment]] = [
        moment <= last,
        moment > first && moment <= last,
        moment <= peak,
      ];
      if (!counted[moment]) return;
      const done = pace.done[place];
      share[moment] =
        done > before
          ? Math.max(Math.min(done, high) - Math.max(before, low), 0) / (done - before)
          : inRange[moment];
      before = done;
    });
    // What a site was seen to gain has a time of its own, and is not shared out with the rest.
    let next = null;
    for (const moment of [...process.moments].reverse()) {
      if (counted[moment]) next = moment;
      else if (next !== null) byRise[moment] = inRange[moment] - share[next];
    }
    const sampled = (field) =>
      new Columns(scope.from, scope.until, 1).memory(data, [process], field)[0];
    [isCut[index], ownsPeak[index], offBy[index], resident[index]] = [
      1,
      peakAt === null,
      Math.max(early, late),
      sampled("rss"),
    ];
    if (peakAt !== null) highest[index] = sampled("heap");
  }

  const add = (steps, values, weights) => {
    const sums = column(sites.process);
    for (let row = 0; row < values.length; row++)
      sums[steps.site[row]] += values[row] * weights[steps.moment[row]];
    return sums;
  };
  share.forEach((part, moment) => (calls[moments.process[moment]] += part * counted[moment]));
  const peak = add(levels, levels.live_bytes, byPeak).map((bytes, row) =>
    ownsPeak[sites.process[row]] ? sites.peak[row] : bytes,
  );

  const allocated = add(counts, counts.allocated_bytes, share);
  levels.live_bytes.forEach(
    (move, row) => (allocated[levels.site[row]] += Math.max(move, 0) * byRise[levels.moment[row]]),
  );

  /** Why a figure of the selected processes is an estimate, if it is. */
  function explain(name, selection) {
    const cut = processes.filter(({ index }) => isCut[index] && selection.has(index));
    if (!cut.length) return false;
    if (name === "peak")
      return (
        cut.some(({ index }) => !ownsPeak[index]) &&
        "A peak in a range is the highest sample, and its sites are from the reading nearest to that."
      );
    if (name !== "held")
      return "Allocations are counted by site only now and then, so a range gets a share of each count, by the pace of its process.";
    const most = (values) => values.reduce((a, b) => Math.max(a, b), 0);
    const slack = most(cut.flatMap((each) => each.moments.map((moment) => moments.slack[moment])));
    const away = duration(most(cut.map(({ index }) => offBy[index])));
    return `Bytes in use are from the readings nearest to the range's ends, up to ${away} away${slack ? `; a busy site may be off by ${size(2 * slack)}` : ""}.`;
  }
  const doubts = new WeakMap();
  return {
    allocated: allocated.map((bytes) => Math.max(bytes, 0)),
    allocations: add(counts, counts.allocations, share),
    temporary: add(counts, counts.temporary, share),
    held: add(levels, levels.live_bytes, byEnd),
    change: add(levels, levels.live_bytes, inRange),
    peak,
    highest,
    resident,
    calls,
    doubt: (name, selection) =>
      ((doubts.get(selection) ?? doubts.set(selection, {}).get(selection))[name] ??= explain(
        name,
        selection,
      )),
  };
}
