// The charts above the lanes: the sum of the selected processes, over the whole recording.

import { brush, drawAxis, drawRange } from "./axis.js";
import { facts, fill, h, onResize, showTip, surface, theme } from "./dom.js";
import { number, size } from "./format.js";
import { Columns, highest, plot } from "./series.js";
import { onTheme } from "./shell.js";
import { depending, set } from "./state.js";

const AXIS = 22;
const CHART = 30;
const NOTABLE_MAPPED = 1 << 20;
// With fewer samples than this to a column, the chart would show only how they fall.
const LEAST_SAMPLES = 8;

function chartsOf({ data, scope, mark }, width) {
  const processes = data.processes.filter((each) => scope().chosen[each.index + 1]);
  const threads = [...scope().threads].map((index) => data.threads[index]);
  const runners = threads.length ? threads : processes;
  const columns = (count) => new Columns(0, data.duration, count);
  const charts = [];
  if (data.cpu) {
    const samples = Math.min(data.duration / data.cpu.period, Math.max(data.cpu.count, 100));
    const values = columns(Math.min(width / 4, samples / LEAST_SAMPLES)).load(data, runners);
    charts.push({
      name: "CPU samples",
      tint: "cpu",
      values,
      write: (load) => `${number(100 * load)}%`,
    });
  }
  if (data.memory?.time.length) {
    const values = (field) => columns(width).memory(data, processes, field);
    charts.push({
      name: "Heap",
      tint: "heap",
      values: values("heap"),
      write: (bytes) => mark + size(bytes),
    });
    if (data.memory.mapped.some((bytes) => bytes >= NOTABLE_MAPPED))
      charts.push({ name: "Own mappings", tint: "wait", values: values("mapped"), write: size });
    charts.push({ name: "RSS", tint: "rss", values: values("rss"), write: size });
  }
  if (data.events && !data.clockless && charts.length < 2) {
    const values = columns(width / 4).events(
      data,
      runners.flatMap((each) => each.events),
    );
    charts.push({
      name: "Events",
      tint: "event",
      values,
      write: (count) => `${number((count * values.length * 1e9) / (data.duration || 1))}/s`,
    });
  }
  return charts;
}

export function overview(model) {
  const { data, scope } = model;
  const canvas = h("canvas", {
    role: "img",
    "aria-label": "Totals over time; drag to select a range",
  });
  const [scales, holder] = [h(".scales"), h("div", canvas)];
  const element = h(".band", scales, holder);
  const hasCharts = data.cpu || data.memory?.time.length || (data.events && !data.clockless);
  let charts;

  function draw(left, right) {
    // With no charts, it would only repeat the lanes' axis.
    element.hidden = !hasCharts && !scope().ranged;
    const width = holder.clientWidth;
    if (!width) return;
    const [colors, height] = [theme(), AXIS + CHART * charts().length + 4];
    const context = surface(canvas, width, height);
    drawAxis(context, colors, data, 0, data.duration, width);
    charts().forEach((chart, index) => {
      const [top, most] = [AXIS + CHART * index + 3, highest(chart.values)];
      context.fillStyle = colors("line");
      context.fillRect(0, top + CHART - 3, width, 1);
      plot(context, chart.values, most, colors(chart.tint), {
        width,
        top,
        height: CHART - 3,
        fill: 0.25,
      });
    });
    const x = (time) => (time / data.duration) * width;
    context.fillStyle = colors("warning");
    for (const { from, until } of data.gaps.filter((gap) => gap.until !== undefined)) {
      context.fillRect(x(from), AXIS - 1, Math.max(x(until) - x(from), 2), 3);
    }
    if (left !== undefined) drawRange(context, colors, left, right, width, height, AXIS);
    else if (scope().ranged)
      drawRange(context, colors, x(scope().from), x(scope().until), width, height, AXIS);
    const legend = (each) =>
      h(
        "p",
        h(`span.swatch.${each.tint}`),
        each.name,
        h(
          "span.dim",
          highest(each.values) ? `up to ${each.write(highest(each.values))}` : "none seen",
        ),
      );
    fill(scales, charts().map(legend));
  }

  function hover(event, time) {
    const valueAt = ({ values }) =>
      values[Math.min(Math.floor((time / data.duration) * values.length), values.length - 1)] ?? 0;
    const pairs = charts().map((each) => [each.name, each.write(valueAt(each))]);
    const slack = (2 * data.duration) / holder.clientWidth;
    const gap = data.gaps.find(({ from, until }) => time >= from - slack && time <= until + slack);
    showTip(event, [
      h("strong", scope().moment(time)),
      facts(...pairs),
      gap && h("p.warning", gap.reason),
    ]);
  }

  const measure = () => (charts = depending(["p", "th"], () => chartsOf(model, holder.clientWidth)));
  measure();
  brush(canvas, scope, () => [0, data.duration], draw, { hover, click: () => set({ t: "" }) });
  onResize(holder, () => measure() && draw());
  onTheme(() => draw());
  return { element, draw };
}
