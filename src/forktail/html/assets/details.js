// Source lines and stacks, for the pane beside a graph or a table.

import { facts, h } from "./dom.js";
import { percent } from "./format.js";
import { instructions } from "./instructions.js";
import { functionActions } from "./lensbar.js";
import { KIND } from "./stacks.js";

const AROUND = 3;
const MOST_FRAMES = 200;
const MOST_LINES = 40;

/** A line that wraps goes on deeper than it began. */
function hanging(line) {
  const depth = Math.min(Math.max(line.search(/\S/), 0), 16) + 2;
  return h("span", { style: { paddingLeft: `${depth}ch`, textIndent: `-${depth}ch` } }, line);
}

/** `heat` maps lines to their share, from 0 to 1. Null if the page lacks the file. */
export function listing(data, file, heat, tint, withShares) {
  const lines = data.sources?.[file];
  const near = [...heat.keys()].flatMap((line) =>
    Array.from({ length: 2 * AROUND + 1 }, (_, i) => line - AROUND + i),
  );
  const shown = [...new Set(near)]
    .filter((line) => lines?.[line] !== undefined)
    .sort((a, b) => a - b);
  if (!shown.length) return null;
  const indent = Math.min(...shown.map((line) => lines[line].search(/\S/)).filter((at) => at >= 0));
  const most = Math.max(...heat.values());
  const row = (line, index) => [
    index > 0 && shown[index - 1] < line - 1 && h("hr"),
    h(
      "div",
      heat.has(line) && h("i", { style: { opacity: 0.05 + (0.25 * heat.get(line)) / most } }),
      withShares && h("b", heat.has(line) && percent(heat.get(line), 1)),
      h("span.line", `${line}`),
      hanging(lines[line].slice(indent)),
    ),
  ];
  return h(`.source.${tint}`, shown.map(row));
}

/** A name, and beside it a file and line, or a module. */
export function frameLabel(stacks, frame) {
  const fn = stacks.frames.function[frame];
  const place = stacks.place(frame, true);
  return [stacks.brief(fn), !stacks.name(fn).startsWith(`${place}+`) && h("span.where", place)];
}

/**
 * The frame to fix in the stack that ends at a node, and some callers. An address says little, so
 * nameless code is told by the nearest name above it, and a run of it is an ellipsis.
 */
export function stackLabel(stacks, node, callers = 0) {
  const culprit = stacks.blamed(node);
  const first = stacks.named(culprit) || culprit;
  const names = stacks
    .path(callers ? stacks.parent[first] : 0)
    .map((frame) => stacks.frames.function[frame])
    .map((fn) => (stacks.isNameless(fn) ? -1 : fn))
    .filter((fn, index, all) => fn !== all[index - 1])
    .map((fn) => (fn < 0 ? "…" : stacks.brief(fn)));
  const brief = (at) => stacks.brief(stacks.functionAt[at]);
  return [
    first === culprit
      ? frameLabel(stacks, stacks.frame[culprit])
      : [brief(first), h("span.where", `via ${brief(culprit)}`)],
    names.some((name) => name !== "…") &&
      h("span.where", `< ${names.slice(0, callers).join(" < ")}`),
  ];
}

/** `outwards` is how many frames it has from the one to fix on. */
export function stackDetails(model, node, tint, outwards = Infinity) {
  const { stacks } = model;
  const path = stacks.path(node);
  const culprit = path.length - stacks.path(stacks.blamed(node)).length;
  const shown = path.slice(0, culprit + outwards);
  return path.length > 0 && [h("h4", "Stack"), stackList(model, shown, culprit, tint)];
}

export function stackList({ data, stacks }, path, culprit, tint) {
  const item = (frame, index) => {
    const { file, line, inlined } = stacks.frames;
    const source = listing(data, file[frame], new Map([[line[frame], 1]]), tint, false);
    const title = `${stacks.name(stacks.frames.function[frame])}\n${stacks.place(frame)}`;
    const label = [frameLabel(stacks, frame), inlined[frame] > 0 && h("span.where", "inlined")];
    const open = index === culprit ? "" : undefined;
    return h(
      index === culprit ? "li.culprit" : "li",
      source
        ? h("details", { open }, h("summary", { title }, label), source)
        : h("span", { title }, label),
    );
  };
  const more =
    path.length > MOST_FRAMES && h("p.dim", `and ${path.length - MOST_FRAMES} more frames`);
  return [h("ol.stack", path.slice(0, MOST_FRAMES).map(item)), more];
}

export function shares(title, entries, whole, tint) {
  const row = ([label, value]) =>
    h(
      `.lead.${tint}`,
      h("i", { style: { width: `${(100 * value) / whole}%` } }),
      h("span", label),
      h("b", percent(value, whole)),
    );
  return entries.length > 0 && [h("h4", title), entries.map(row)];
}

const largest = (map, count) => [...map].sort((a, b) => b[1] - a[1]).slice(0, count);

/** `parts` are a function's nodes, each with its value and whether it recurses. Shares are of the whole view. */
export function functionDetails({ data, stacks }, view, fn, parts, own, total, isWhole = false) {
  const whole = view.measure().total[0];
  const [byFrame, byCaller] = [new Map(), new Map()];
  const add = (map, key, value) => map.set(key, (map.get(key) ?? 0) + value);
  for (const [node, value, recurses] of parts) {
    if (stacks.frames.file[stacks.frame[node]]) add(byFrame, stacks.frame[node], value);
    if (stacks.parent[node] && !recurses)
      add(byCaller, stacks.functionAt[stacks.parent[node]], value);
  }
  const files = new Map();
  for (const [frame, value] of largest(byFrame, MOST_LINES)) {
    const file = stacks.frames.file[frame];
    add(
      files.get(file) ?? files.set(file, new Map()).get(file),
      stacks.frames.line[frame],
      value / whole,
    );
  }
  const lines = [...files].map(([file, heat]) => {
    const source = listing(data, file, heat, view.tint, true);
    const bare = largest(heat, 6).map(([line, share]) => [`line ${line}`, share]);
    return source
      ? [h("h4", stacks.files[file]), source]
      : shares(stacks.files[file], bare, 1, view.tint);
  });
  const hasCode = stacks.kind(fn) <= KIND.own;
  const amount = (value) => (value ? `${view.write(value)} (${percent(value, whole)})` : "-");
  const callers = largest(byCaller, 6).map(([caller, value]) => [stacks.brief(caller), value]);
  // These are wherever it is called from, so they would not add up to one box of a flame graph.
  const waits = (isWhole ? (view.waits?.() ?? []) : [])
    .filter((each) => each.fn === fn)
    .slice(0, 6)
    .map((each) => [[each.name, each.where && h("span.where", each.where)], each.value]);
  const unnamed = isWhole && view.withUnnamed?.().gained.has(fn);
  return [
    h("h3", stacks.name(fn)),
    facts(
      ["Total", amount(total)],
      ["Own", amount(own)],
      unnamed && ["With unnamed", amount(view.withUnnamed().values[fn])],
      stacks.module(fn) && ["In", stacks.module(fn)],
    ),
    functionActions(stacks, fn),
    shares("Waits", waits, whole, view.tint),
    lines,
    hasCode &&
      !files.size && [
        h("h4", "Source"),
        h(
          "p.dim",
          "Its binary has no line numbers. Build it with ",
          h("code", "-g"),
          ", or give its debug files with ",
          h("code.whole", "--debug-dir"),
          ".",
        ),
      ],
    shares("Called from", callers, whole, view.tint),
    view.tint === "cpu" && instructions(data, stacks, fn),
  ];
}
