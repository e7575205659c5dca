// The timeline's lanes of threads.

import { facts, h } from "./dom.js";
import { duration, number } from "./format.js";
import { Columns, highest } from "./series.js";
import { groupedBy, sumOver, tidCount, whichThreads } from "./threads.js";

const MOST_APART = 12;
const collator = new Intl.Collator("en", { numeric: true });

/** A lane for each thread, or if they are many, for each name. The main thread's comes first. */
export function threadLanes(process) {
  if (!process.isThreaded) return [];
  const isMain = (each) => each.tid === `${process.pid}`;
  const threads = process.threads.toSorted((a, b) =>
    isMain(b) - isMain(a) || collator.compare(a.name, b.name) || a.tid - b.tid
  );
  const isFew = threads.length <= MOST_APART;
  return groupedBy(threads, (each) => (isFew ? each : each.name)).map((members) => ({
    kind: "thread",
    threads: members,
    rows: members.flatMap((each) => each.events).sort((a, b) => a - b),
    label: members[0].name || "thread",
    detail: members.length > 1 ? `×${number(tidCount(members))}` : members[0].tid,
  }));
}

function drawWaits({ context, colors, data, x, width }, threads, top) {
  const { time, value, step } = data.waits.samples;
  const waiting = new Uint8Array(Math.ceil(width));
  for (const row of threads.flatMap((each) => each.waits)) {
    // A wait's time is its middle.
    const [middle, half] = [(time[row] + 0.5) * step, value[row] / 2];
    const [left, right] = [Math.floor(x(middle - half)), Math.ceil(x(middle + half))];
    waiting.fill(1, Math.max(left, 0), Math.max(right, 0));
  }
  context.fillStyle = colors("wait");
  waiting.forEach((is, column) => is && context.fillRect(column, top, 1, 2));
}

function drawLoad({ context, colors, data, scope, width }, threads, top, height) {
  const count = Math.min(width / 3, scope.length / data.cpu.period / 2);
  const load = new Columns(scope.from, scope.until, count).load(data, threads);
  const [most, step] = [Math.max(highest(load), 1), width / load.length];
  context.fillStyle = colors("cpu");
  load.forEach((value, column) => {
    const [left, right] = [Math.round(column * step), Math.round((column + 1) * step)];
    const tall = Math.max((height * value) / most, 1);
    if (value) context.fillRect(left, top + height - tall, right - left, tall);
  });
}

/** CPU samples as bars, and beneath them a line wherever it waited. */
export function drawThread(pen, { threads }, top, height) {
  const opacity = pen.context.globalAlpha;
  pen.context.globalAlpha = 0.6 * opacity;
  if (pen.data.cpu) drawLoad(pen, threads, top + 2, height - 5);
  if (pen.data.waits) drawWaits(pen, threads, top + height - 3);
  pen.context.globalAlpha = opacity;
}

/** What goes under one of the timeline's headings. */
export function threadCell({ data, scope, byThread }, title, threads) {
  const sum = (name) => sumOver(threads, byThread()[name]);
  if (title === "CPU") return sum("cpu") > 0 && duration(sum("cpu"));
  const mark = scope().ranged && data.events?.thinned ? "~" : "";
  return title === "Events" && sum("events") > 0 && mark + number(sum("events"));
}

export function threadTip(model, threads) {
  const { data, byThread } = model;
  return [
    h("strong", whichThreads(threads)),
    facts(
      data.cpu && ["CPU samples", duration(sumOver(threads, byThread().cpu))],
      data.waits && ["Waiting", duration(sumOver(threads, byThread().waits))],
      data.events && ["Events", threadCell(model, "Events", threads) || "0"],
    ),
  ];
}
