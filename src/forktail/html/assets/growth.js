// The tab of sites whose bytes in use moved, those that keep rising first.

import { h } from "./dom.js";
import { signed, size } from "./format.js";
import { stackPanel } from "./memory.js";
import { scoped, who } from "./scope.js";

export const TRENDS_ARE_WHOLE =
  "Shapes and paces are judged over the whole recording, whatever the range.";

const SVG = "http://www.w3.org/2000/svg";

export function trendsIn({ data: { growth }, scope }) {
  const rows = growth.trends.map((trend, key) => ({
    ...trend,
    key,
    node: growth.node[key],
    processes: [growth.process[key]],
  }));
  return rows.filter((row) => scope().has(row.processes[0]));
}

export function remarksIn({ data: { growth }, scope }) {
  return growth.remarks.filter((each) => scope().has(each.process));
}

const levelAt = ({ points }, time) => (points.findLast(([at]) => at <= time) ?? points[0])[1];

function sparkline(trend, { from, until, length }) {
  const inside = trend.points.filter(([time]) => time > from && time < until);
  const ends = [Math.max(from, trend.points[0][0]), Math.min(until, trend.points.at(-1)[0])];
  const points = [[ends[0], levelAt(trend, from)], ...inside, [ends[1], levelAt(trend, until)]];
  const most = Math.max(...points.map(([, level]) => level), 1);
  const steps = points.map(
    ([time, level]) => `H${(100 * (time - from)) / length}V${16 - (15 * level) / most}`,
  );
  const [svg, path] = ["svg", "path"].map((name) => document.createElementNS(SVG, name));
  svg.setAttribute("viewBox", "0 0 100 16");
  svg.setAttribute("preserveAspectRatio", "none");
  if (ends[0] < ends[1])
    path.setAttribute("d", `M${(100 * (ends[0] - from)) / length} 16${steps.join("")}V16`);
  svg.append(path);
  return h(trend.rate ? ".spark.leak" : ".spark.heap", svg);
}

export function growthPanel(model) {
  const { data, scope, mark } = model;
  const atEnd = (row) => levelAt(row, scope().until);
  const change = (row) => atEnd(row) - levelAt(row, scope().from);
  const bytes = (row, write) => (row.mapping ? "" : mark) + write;
  const isJudged = () => data.growth.judged.some((index) => scope().has(index));
  return stackPanel(model, {
    title: "Growth",
    tint: "heap",
    key: (row) => row.key,
    rows: scoped(() => trendsIn(model)),
    columns: () => [
      {
        title: "Shape",
        text: true,
        value: (row) => row.shape,
        show: (row) => h(`span.${row.mood}`, row.shape),
        width: "128px",
      },
      { title: "Pace", value: (row) => row.pace, show: (row) => row.rate || "-", width: "108px" },
      { title: "At end", value: atEnd, show: (row) => bytes(row, size(atEnd(row))), width: "88px" },
      { title: "Change", value: change, show: (row) => sparkline(row, scope()), width: "140px" },
      { title: "In", text: true, value: (row) => who(data, row.processes), width: "120px" },
    ],
    order: "",
    empty: () =>
      isJudged()
        ? "No site's bytes in use rose."
        : "These processes were seen too briefly to judge their growth.",
    describe: (row) => [
      `${row.rate} ${row.shape}`.trim(),
      ["Change", bytes(row, signed(change(row), size))],
      ["Memory", row.mapping ? "its own mappings" : "heap"],
    ],
    remarks: () => [
      ...remarksIn(model)
        .slice(0, 3)
        .map((each) => each.text),
      scope().ranged && TRENDS_ARE_WHOLE,
      !data.growth.whole &&
        `More than these ${data.growth.trends.length} sites are rising; forktail heap --growth has them all.`,
    ],
  });
}
