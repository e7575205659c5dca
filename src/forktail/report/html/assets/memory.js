// The tabs of leaks and of heap sites.

import { stackDetails, stackLabel } from "./details.js";
import { facts, fill, h, notes } from "./dom.js";
import { number, size } from "./format.js";
import { scoped, select, who } from "./scope.js";
import { get } from "./state.js";
import { table } from "./table.js";
import { UNTIMED } from "./views.js";

export const VERDICTS = {
  lost: "lost",
  indirect: "indirectly lost",
  possible: "possibly lost",
  reachable: "still reachable",
  unfreed: "unfreed",
};

/** The lines to fix within the scope, certain ones first, and the bytes of each kind. */
export function leaksIn({ data: { leaks }, scope }) {
  const groups = new Map();
  const totals = { lost: 0, indirect: 0, possible: 0, unfreed: 0 };
  const here = scope();
  leaks.process.forEach((process, row) => {
    if (!here.has(process)) return;
    const [key, kind] = [leaks.group[row], leaks.kinds[leaks.kind[row]]];
    totals[kind] += leaks.bytes[row];
    if (key === leaks.loader) return;
    if (!groups.has(key)) groups.set(key, { key, kind, node: leaks.node[row], bytes: 0, blocks: 0, indirect: 0, processes: [] });
    const group = groups.get(key);
    group.bytes += leaks.bytes[row];
    group.blocks += leaks.blocks[row];
    group.indirect += kind === "indirect" ? leaks.bytes[row] : 0;
    group.processes.push(process);
  });
  const doubt = (group) => ["possible", "unfreed"].indexOf(group.kind);
  return { totals, groups: [...groups.values()].sort((a, b) => doubt(a) - doubt(b) || b.bytes - a.bytes) };
}

/** Never an all-clear if something went unchecked. */
export function leakVerdict({ data, scope, gaps, mark }, totals) {
  const lost = totals.lost + totals.indirect;
  if (lost) return ["bad", `${mark}${size(lost)} lost`];
  if (data.estimated) return ["warning", "Not checked: sampled"];
  if (scope().processes.every((each) => each.heap !== "recorded")) return ["warning", "Not checked"];
  if (gaps().some((gap) => gap.hidesLeaks)) return ["warning", "Not all checked"];
  return ["good", "Nothing lost"];
}

/** The sites within the scope, with one row for a stack that several processes share. */
export function sitesIn({ data: { sites } }, has) {
  const rows = new Map();
  sites.process.forEach((process, row) => {
    if (!has(process)) return;
    const node = sites.node[row];
    if (!rows.has(node)) rows.set(node, { node, peak: 0, allocated: 0, allocations: 0, live: 0, temporary: 0, processes: [] });
    const site = rows.get(node);
    site.peak += sites.peak_bytes[row];
    site.allocated += sites.allocated_bytes[row];
    site.allocations += sites.allocations[row];
    site.live += sites.live_bytes[row];
    site.temporary += sites.temporary[row];
    site.processes.push(process);
  });
  return [...rows.values()];
}

/** A table whose rows have a `node` and `processes`, with the current one's stack beside it. */
export function stackPanel(model, { title, tint, key, rows, columns, order, empty, describe, remarks }) {
  const { data, stacks } = model;
  const [aside, above] = [h("aside"), h("div")];
  const pick = (row) => {
    if (!row) return fill(aside);
    const [heading, ...pairs] = describe(row);
    const owners = h("button.link", { onclick: () => select(row.processes), title: "Select them" }, who(data, row.processes));
    fill(aside, h("h3", heading), facts(...pairs, ["In", owners]), stackDetails(model, row.node, tint));
  };
  const list = table(title, { key, pick });
  const culprit = (row) => {
    const path = stacks.path(row.node);
    return stacks.name(stacks.frames.function[path[stacks.blamed(path)]]);
  };
  const all = [...columns, { title: "Allocated by", text: true, value: culprit, show: (row) => stackLabel(stacks, row.node, 4) }];
  const content = scoped(() => {
    const fits = get("q") && stacks.search(get("q")).nodes;
    const shown = fits ? rows().filter((row) => fits[row.node]) : rows();
    return { columns: all, rows: shown, order, empty: rows().length ? "No stack matches." : empty() };
  }, "q");
  return {
    element: h(".split", h(".column", above, list.element), aside),
    update() {
      fill(above, notes(remarks(), data.heapNotes));
      list.show(content());
    },
  };
}

export function leaksPanel(model) {
  const { data, mark, scope } = model;
  const write = model.views.leaks.write;
  const found = scoped(() => leaksIn(model));
  const verdict = (row) => h(["lost", "indirect"].includes(row.kind) ? "span.bad" : "span.warning", VERDICTS[row.kind]);
  return stackPanel(model, {
    title: "Leaks",
    tint: "leak",
    key: (row) => row.key,
    rows: () => found().groups,
    columns: [
      { title: "Bytes", value: (row) => row.bytes, write, bar: "leak" },
      { title: "Blocks", value: (row) => row.blocks, write: (count) => mark + number(count), width: "84px" },
      { title: "Verdict", text: true, value: (row) => row.kind, show: verdict, width: "110px" },
      { title: "In", text: true, value: (row) => who(data, row.processes), width: "190px" },
    ],
    order: "",
    empty: () => data.absent.heap ?? `${leakVerdict(model, found().totals)[1]}.`,
    describe: (row) => [
      `${write(row.bytes)} ${VERDICTS[row.kind]}`,
      ["Blocks", mark + number(row.blocks)],
      row.kind === "lost" && row.indirect > 0 && ["Indirectly", write(row.indirect)],
    ],
    remarks: () => [
      scope().ranged && UNTIMED.leaks,
      model.gaps().some((gap) => gap.hidesLeaks) && "Not everything could be checked for leaks: see Gaps.",
      data.pruned.leaks,
      ...data.leakNotes,
    ],
  });
}

export function sitesPanel(model) {
  const { data, scope, views } = model;
  const [bytes, count] = [views.peak.write, views.allocations.write];
  const columns = [
    { title: "At peak", value: (row) => row.peak, write: bytes, bar: "heap" },
    { title: "Allocated", value: (row) => row.allocated, write: bytes, bar: "heap" },
    { title: "Calls", value: (row) => row.allocations, write: count, width: "92px" },
    { title: "Temporary", value: (row) => row.temporary, write: count, width: "100px" },
    { title: "At end", value: (row) => row.live, write: bytes, width: "92px" },
  ];
  return stackPanel(model, {
    title: "Heap sites",
    tint: "heap",
    key: (row) => row.node,
    rows: scoped(() => sitesIn(model, (process) => scope().has(process))),
    columns,
    order: "At peak,down",
    empty: () => data.absent.heap ?? "Nothing was allocated in the selection.",
    describe: (row) => [`${bytes(row.peak)} at peak`, ...columns.slice(1).map((each) => [each.title, each.write(each.value(row))])],
    remarks: () => [scope().ranged && UNTIMED.sites, data.pruned.sites],
  });
}
