// Draws one lane of the timeline, and says what is under the pointer in it.

import { facts, fitText, h, inkOn } from "./dom.js";
import { fieldList, lasted } from "./events.js";
import { duration, size } from "./format.js";
import { endOf } from "./model.js";
import { Columns, highest, plot } from "./series.js";
import { drawThread } from "./threadlanes.js";

const NEAR = 4;
const NARROW = 8;
const SPAN_HUES = [190, 226, 42, 205, 335, 258, 140, 15];

const counterValue = (events, row) => Number(events.fields[row].split(" = ")[1]) || 0;

function drawMarks({ context, colors, data, scope, width }, rows, top, height) {
  const counts = new Columns(scope.from, scope.until, width / 2).events(data, rows);
  const most = highest(counts);
  context.fillStyle = colors("event");
  counts.forEach((count, column) => {
    const tall = height * (0.35 + (0.65 * count) / most);
    if (count) context.fillRect((column * width) / counts.length, top + height - tall, 1.5, tall);
  });
}

function drawProcess(pen, { branch, members }, top, height) {
  const { context, colors, data, scope, width, x } = pen;
  if (data.subject === "trace") return drawMarks(pen, branch.process.events, top + 4, height - 8);
  const left = Math.max(x(branch.start), -9);
  const wide = Math.max(
    Math.min(x(members.reduce((end, each) => Math.max(end, each.end), 0)), width + 9) - left,
    2,
  );
  context.beginPath();
  context.roundRect(left, top + 2, wide, height - 4, Math.min(3, wide / 2));
  context.fillStyle = colors(wide < NARROW ? "brief" : "life");
  context.fill();
  context.save();
  context.clip();
  const strip = Math.round(height / 6);
  const hasMemory = members.some((each) => each.memory.length);
  if (hasMemory) {
    const columns = new Columns(scope.from, scope.until, width);
    const [heap, rss] = ["heap", "rss"].map((field) => columns.memory(data, members, field));
    const box = { width, top: top + 4, height: height - 6 - (data.cpu ? strip + 1 : 0) };
    const most = Math.max(highest(heap), highest(rss));
    plot(context, rss, most, colors("rss"), { ...box, fill: 0.1 });
    plot(context, heap, most, colors("heap"), { ...box, fill: 0.45 });
  }
  if (data.cpu) {
    const load = new Columns(
      scope.from,
      scope.until,
      Math.min(width / 3, scope.length / data.cpu.period / 2),
    ).load(data, members);
    const [most, step] = [Math.max(highest(load), 1), width / load.length];
    context.fillStyle = colors("cpu");
    const opacity = context.globalAlpha;
    load.forEach((value, column) => {
      // The strip beneath the memory is too low for bars, so there the load is its strength.
      context.globalAlpha = opacity * (hasMemory ? 0.15 + 0.85 * Math.sqrt(value / most) : 0.6);
      const tall = hasMemory ? strip : ((height - 5) * value) / most;
      const start = Math.round(column * step);
      if (value)
        context.fillRect(
          start,
          top + height - 2,
          Math.round((column + 1) * step) - start,
          -Math.max(tall, 0.7),
        );
    });
  }
  context.restore();
  for (const scan of members.flatMap((each) => each.scans)) {
    context.fillStyle = colors(scan.failed ? "warning" : "text");
    context.fill(new Path2D(`M${x(scan.time) - 4} ${top + 1}h8l-4 6z`));
  }
  if (!branch.process.failed || members !== branch.members) return;
  context.fillStyle = colors("leak");
  context.fillRect(
    Math.min(left + wide - 2, x(branch.process.end) > width + 1 ? Infinity : width - 2),
    top + 2,
    2,
    height - 4,
  );
}

function drawSpans({ context, colors, data, scope, width, x }, { rows }, top, height) {
  const { events } = data;
  let reached = -1;
  for (const row of rows) {
    const right = Math.min(x(endOf(data, row)), width);
    if (right < 0 || right <= reached) continue;
    if (events.time[row] > scope.until) break;
    const left = Math.max(x(events.time[row]), 0);
    const name = events.types[events.type[row]].name;
    const hue = SPAN_HUES[events.type[row] % SPAN_HUES.length];
    reached = Math.max(right, left + 1);
    context.fillStyle = `hsl(${hue} ${0.72 * colors("saturation-own")}% ${Number(colors("light-own")) + 7}%)`;
    context.fillRect(left, top + 1, Math.max(right - left - 0.5, 1), height - 2);
    context.fillStyle = inkOn(context.fillStyle);
    fitText(
      context,
      name.slice(name.lastIndexOf(":") + 1),
      left + 3,
      top + height / 2,
      right - left - 6,
    );
  }
}

function drawCounter({ context, colors, data, scope, width }, lane, top, height) {
  const columns = new Columns(scope.from, scope.until, width);
  const values = lane.rows.map((row) => counterValue(data.events, row));
  const least = values.reduce((lowest, value) => Math.min(lowest, value), 0);
  const levels = new Float64Array(columns.count);
  lane.rows.forEach((row, index) => {
    const until = columns.at(data.events.time[lane.rows[index + 1]] ?? lane.branch.process.end);
    for (
      let x = Math.max(Math.floor(columns.at(data.events.time[row])), 0);
      x <= until && x < levels.length;
      x++
    ) {
      levels[x] = Math.max(levels[x], values[index] - least);
    }
  });
  plot(context, levels, highest(levels), colors("event"), {
    width,
    top: top + 2,
    height: height - 3,
    fill: 0.2,
  });
}

/** `pen` has the `context`, `colors`, `data`, `scope`, `width`, and `x(time)`. */
export function drawLane(pen, lane, top) {
  if (lane.kind === "thread") drawThread(pen, lane, top, lane.height);
  if (lane.kind === "marks" || lane.kind === "thread")
    drawMarks(pen, lane.rows, top + 3, lane.height - 6);
  else
    ({ process: drawProcess, spans: drawSpans, counter: drawCounter })[lane.kind]?.(
      pen,
      lane,
      top,
      lane.height,
    );
}

/** The event of a lane that is at a time, or within a few pixels of it. */
export function eventAt(data, lane, time, perPixel) {
  let [found, nearest] = [undefined, NEAR * perPixel];
  for (const row of lane.rows ?? (data.subject === "trace" ? lane.branch.process.events : [])) {
    const away = Math.max(data.events.time[row] - time, time - endOf(data, row), 0);
    if (away < nearest || (lane.kind === "counter" && data.events.time[row] <= time))
      [found, nearest] = [row, away];
  }
  return found;
}

export function eventTip(data, scope, row) {
  const { events } = data;
  return [
    h("strong", events.types[events.type[row]].name),
    facts(
      ["At", scope.moment(events.time[row])],
      lasted(events, row) && ["Duration", lasted(events, row)],
    ),
    fieldList(events, row),
  ];
}

export function processTip({ data, scope, mark }, { process, start }, time) {
  if (data.subject === "trace") return h("strong", process.name, h("span.where", process.command));
  const level = (field) => new Columns(time, time + 1, 1).memory(data, [process], field)[0];
  const scan = process.scans.find((each) => Math.abs(each.time - time) < scope().length / 100);
  const isAlive = time >= process.start && time <= process.end && process.memory.length > 0;
  return [
    h("strong", process.name, h("span.where", `${process.id}, pid ${process.pid}`)),
    h("p", h("code", process.command)),
    facts(
      ["Ran", `${duration(process.end - start)} from ${scope().moment(start)}`],
      ["End", process.ending],
      isAlive && ["Heap here", mark + size(level("heap"))],
      isAlive && ["RSS here", size(level("rss"))],
      scan && [
        scan.failed ? "Scan failed" : "Scanned for leaks",
        `at ${scope().moment(scan.time)}, with a pause of ${duration(scan.pause)}`,
      ],
      data.sites && process.heap !== "recorded" && ["Heap", process.heap],
    ),
  ];
}
