// The tab of sites whose bytes in use moved, those that keep rising first.

import { h } from "./dom.js";
import { signed, size } from "./format.js";
import { stackPanel } from "./memory.js";
import { scoped, who } from "./scope.js";

export const TRENDS_ARE_WHOLE =
  "Shapes and paces are judged over the whole recording, whatever the range.";

const SVG = "http://www.w3.org/2000/svg";

/** A process that has ended keeps its last level. */
function summed(trends) {
  const moves = trends
    .flatMap(({ points }) =>
      points.map(([time, level], n) => [time, level - (points[n - 1]?.[1] ?? 0)]),
    )
    .sort((a, b) => a[0] - b[0]);
  let level = 0;
  const pace = trends.reduce((sum, each) => sum + each.pace, 0);
  const [bytes, unit] = pace < 10 ? [3600 * pace, "h"] : [pace, "s"];
  const [first] = trends;
  return {
    ...first,
    pace,
    rate: first.rate && `${first.rate.match(/^~?/)[0]}+${size(Math.round(bytes))}/${unit}`,
    sites: [...new Set(trends.flatMap((each) => each.sites))],
    points: moves.map(([time, move]) => [time, (level += move)]),
    processes: [...new Set(trends.flatMap((each) => each.processes))],
  };
}

/** One row for a stack that moves alike in several processes, as in a server's workers. */
export function trendsIn({ data: { growth }, scope }) {
  const alike = new Map();
  growth.trends.forEach((trend, key) => {
    if (!scope().has(growth.process[key])) return;
    const row = { ...trend, key, node: growth.node[key], processes: [growth.process[key]] };
    const name = `${trend.site} ${!trend.rate}`;
    (alike.get(name) ?? alike.set(name, []).get(name)).push(row);
  });
  const rows = [...alike.values()].map((each) => (each.length > 1 ? summed(each) : each[0]));
  return rows.sort((a, b) => a.tier - b.tier || b.pace - a.pace);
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
  // The figures of the heap's sites are those of their own tab. Mappings have only their points.
  const sum = (row, name) =>
    row.sites.reduce((total, site) => total + model.heap()[name][site], 0);
  const atEnd = (row) => (row.sites.length ? sum(row, "held") : levelAt(row, scope().until));
  const change = (row) =>
    row.sites.length ? sum(row, "change") : atEnd(row) - levelAt(row, scope().from);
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
      model.heap().doubt("held", scope()),
      !data.growth.whole &&
        `More than these ${data.growth.trends.length} sites are rising; forktail heap --growth has them all.`,
    ],
  });
}
