// The tabs of leaks and of heap sites.

import { stackDetails, stackLabel } from "./details.js";
import { facts, fill, h, notes } from "./dom.js";
import { number, signed, size } from "./format.js";
import { leakLines } from "./leaklines.js";
import { scoped, select, who } from "./scope.js";
import { get } from "./state.js";
import { table } from "./table.js";
import { LEAKS_ARE_UNTIMED } from "./views.js";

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
    if (!groups.has(key))
      groups.set(key, {
        key,
        kind,
        node: leaks.node[row],
        bytes: 0,
        blocks: 0,
        indirect: 0,
        rows: [],
        processes: [],
      });
    const group = groups.get(key);
    group.bytes += leaks.bytes[row];
    group.blocks += leaks.blocks[row];
    group.indirect += kind === "indirect" ? leaks.bytes[row] : 0;
    group.rows.push(row);
    group.processes.push(process);
  });
  const doubt = (group) => ["indirect", "possible", "unfreed"].indexOf(group.kind);
  return {
    totals,
    groups: [...groups.values()].sort((a, b) => doubt(a) - doubt(b) || b.bytes - a.bytes),
  };
}

/** Never an all-clear if something went unchecked. */
export function leakVerdict({ data, scope, gaps, mark }, totals) {
  const lost = totals.lost + totals.indirect;
  if (lost) return ["bad", `${mark}${size(lost)} lost`];
  if (data.estimated) return ["warning", "Not checked: sampled"];
  if (scope().processes.every((each) => each.heap !== "recorded"))
    return ["warning", "Not checked"];
  if (gaps().some((gap) => gap.hidesLeaks)) return ["warning", "Not all checked"];
  if (data.crashed.some((index) => scope().has(index))) return ["warning", "None until the crash"];
  const suppressed = data.suppressed.reduce((sum, [at, bytes]) => sum + bytes * scope().has(at), 0);
  return suppressed ? ["", `${size(suppressed)} suppressed`] : ["good", "Nothing lost"];
}

/** The sites of some processes in the range, with one row for a stack that several of them share. */
export function sitesIn({ data: { sites }, stacks, heap }, has) {
  const rows = new Map();
  const { peak, allocated, allocations, temporary, held, change } = heap();
  sites.process.forEach((process, row) => {
    if (
      !has(process) ||
      !(allocations[row] || allocated[row] || peak[row] || held[row] || change[row])
    )
      return;
    const node = stacks.home(sites.node[row]);
    if (node < 0) return;
    let site = rows.get(node);
    if (!site)
      rows.set(
        node,
        (site = {
          node,
          peak: 0,
          allocated: 0,
          allocations: 0,
          temporary: 0,
          held: 0,
          change: 0,
          processes: [],
        }),
      );
    site.peak += peak[row];
    site.allocated += allocated[row];
    site.allocations += allocations[row];
    site.temporary += temporary[row];
    site.held += held[row];
    site.change += change[row];
    site.processes.push(process);
  });
  return [...rows.values()];
}

/** A table whose rows have a `node` and `processes`, with the current one's stack beside it. */
export function stackPanel(
  model,
  { title, tint, key, rows, columns, order, empty, describe, remarks, lines },
) {
  const { data, stacks } = model;
  const [aside, above] = [h("aside"), h("div")];
  const pick = (row) => {
    if (!row) return fill(aside);
    const [heading, ...pairs] = describe(row);
    const owners = h(
      "button.link",
      { onclick: () => select(row.processes), title: "Select them" },
      who(data, row.processes),
    );
    fill(
      aside,
      h("h3", heading),
      facts(...pairs, ["In", owners]),
      lines ? lines.details(row) : stackDetails(model, row.node, tint),
    );
  };
  const list = table(title, { key, pick });
  const culprit = (row) => stacks.name(stacks.functionAt[stacks.blamed(row.node)]);
  const last = {
    title: "Allocated by",
    text: true,
    value: culprit,
    show: lines?.label ?? ((row) => stackLabel(stacks, row.node, 4)),
  };
  const content = scoped(() => {
    const fits = get("q") && stacks.search(get("q")).nodes;
    const isFound = (row) => (lines ? lines.fits(row, fits) : fits[row.node]);
    const shown = fits ? rows().filter(isFound) : rows();
    return {
      columns: [...columns().filter(Boolean), last],
      rows: shown,
      order,
      empty: rows().length ? "No stack matches." : empty(),
    };
  }, "q");
  return {
    element: h(".split", h(".column", above, list.element), aside),
    update() {
      fill(above, notes(remarks()));
      list.show(content());
    },
  };
}

export function leaksPanel(model) {
  const { data, mark, scope } = model;
  const write = model.views.leaks.write;
  const found = scoped(() => leaksIn(model));
  const verdict = (row) =>
    h(["lost", "indirect"].includes(row.kind) ? "span.bad" : "span.warning", VERDICTS[row.kind]);
  return stackPanel(model, {
    title: "Leaks",
    tint: "leak",
    key: (row) => row.key,
    lines: leakLines(model),
    rows: () => found().groups,
    columns: () => [
      { title: "Bytes", value: (row) => row.bytes, write, bar: "leak" },
      {
        title: "Blocks",
        value: (row) => row.blocks,
        write: (count) => mark + number(count),
        width: "84px",
      },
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
      scope().ranged && LEAKS_ARE_UNTIMED,
      model.gaps().some((gap) => gap.hidesLeaks) &&
        "Not everything could be checked for leaks: see Gaps.",
      data.pruned.leaks,
      ...data.leakNotes,
    ],
  });
}

/** What the largest RSS of the selection is made of, and the shared memory that it has mapped. */
function residentNote({ data, scope }) {
  const { rss, shared } = data.memoryNotes;
  const largest = scope()
    .processes.filter(({ index }) => rss[index])
    .reduce((best, each) => (best?.rss >= each.rss ? best : each), null);
  const mapped = shared
    .map(({ text, processes }) => [text, processes.filter((index) => scope().has(index))])
    .filter(([, owners]) => owners.length)
    .map(([text, owners]) => `${text} is mapped by ${who(data, owners)}.`);
  const parts = largest && `RSS of ${largest.id} at its highest sample: ${rss[largest.index]}.`;
  const more = mapped.length > 3 && "The command forktail heap --json lists more shared memory.";
  return [parts, ...mapped.slice(0, 3), more].filter(Boolean).join(" ");
}

export function sitesPanel(model) {
  const { data, scope, views, heap } = model;
  const count = views.allocations.write;
  const columns = () => [
    { title: "At peak", value: (row) => row.peak, write: views.peak.write, bar: "heap" },
    {
      title: "Allocated",
      value: (row) => row.allocated,
      write: views.allocated.write,
      bar: "heap",
    },
    { title: "Calls", value: (row) => row.allocations, write: count, width: "88px" },
    { title: "Temporary", value: (row) => row.temporary, write: count, width: "96px" },
    { title: "At end", value: (row) => row.held, write: views.held.write, width: "92px" },
    scope().ranged && {
      title: "Change",
      value: (row) => row.change,
      write: (bytes) => model.mark + signed(bytes, size),
      width: "96px",
    },
  ];
  const figures = (row) =>
    columns()
      .slice(1)
      .map((each) => each && [each.title, each.write(each.value(row))]);
  return stackPanel(model, {
    title: "Heap sites",
    tint: "heap",
    key: (row) => row.node,
    rows: scoped(() => sitesIn(model, (process) => scope().has(process))),
    columns,
    order: "At peak,down",
    empty: () => data.absent.heap ?? "Nothing was allocated in the selection.",
    describe: (row) => {
      const owners = new Set(row.processes).size;
      const when = owners > 1 ? `is the sum at ${number(owners)} processes' peaks` : "at peak";
      return [`${views.peak.write(row.peak)} ${when}`, ...figures(row)];
    },
    remarks: () => [
      ["held", "allocated"]
        .map((name) => heap().doubt(name, scope()) || "")
        .join(" ")
        .trim(),
      heap().caveat("peak", scope()),
      residentNote(model),
      data.pruned.sites,
    ],
  });
}
