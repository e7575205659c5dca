// The tabs of processes and of gaps.

import { fill, h, notes } from "./dom.js";
import { duration, matcher, number, sentence, size } from "./format.js";
import { scoped, select, who } from "./scope.js";
import { get } from "./state.js";
import { table } from "./table.js";
import { LEAKS_ARE_UNTIMED } from "./views.js";

export function processFits(query) {
  const fits = matcher(query);
  return (each) =>
    each.id === query || `${each.pid}` === query || fits(each.name) || fits(each.command);
}

export function processesPanel(model) {
  const { data, scope, views } = model;
  const figure = (title, field, write, bar) => ({
    title,
    value: (each) => each[field] ?? 0,
    write,
    bar,
    width: "100px",
  });
  const ofHeap = (title, name, write, bar) => ({
    ...figure(title, name, write, bar),
    value: (each) => model.heap()[name][each.index],
  });
  const columns = [
    { title: "Id", value: (each) => each.index, show: (each) => each.id, width: "64px" },
    { title: "Name", text: true, names: true, value: (each) => each.name, width: "150px" },
    { ...figure("Pid", "pid", String), width: "76px" },
    { ...figure("Start", "start", duration), width: "84px" },
    { title: "Lasted", value: (each) => each.end - each.start, write: duration, width: "84px" },
    data.cpu && {
      title: "CPU",
      value: (each) => model.cpu()[each.index + 1],
      write: duration,
      bar: "cpu",
      width: "92px",
    },
    data.sites && [
      ofHeap("Peak heap", "highest", views.peak.write, "heap"),
      ofHeap("Peak RSS", "resident", size, "rss"),
      ofHeap("Calls", "calls", views.allocations.write),
      !data.estimated && {
        ...figure("Lost", "lost", size, "leak"),
        show: (each) =>
          each.lost ? size(each.lost) : each.unchecked ? h("span.warning", "?") : "-",
      },
    ],
    {
      title: "End",
      text: true,
      value: (each) => each.ending,
      show: (each) => h(each.failed ? "span.bad" : "span", each.ending),
      width: "96px",
    },
    {
      title: "Command",
      text: true,
      value: (each) => each.command,
      show: (each) => [each.forked && h("span.dim", "fork of "), each.command],
    },
  ];
  const list = table("Processes", {
    key: (each) => each.id,
    pick() {},
    open: (each) => select([each.index]),
  });
  const rows = scoped(() => scope().processes.filter(processFits(get("q"))), "q");
  const above = h("div");
  return {
    element: h(".tall", above, list.element),
    update() {
      fill(above, notes(scope().ranged && data.sites && LEAKS_ARE_UNTIMED));
      list.show({
        columns: columns.flat().filter(Boolean),
        rows: rows(),
        order: "Id,up",
        empty: "No process matches.",
      });
    },
  };
}

export function gapsPanel(model) {
  const { data, scope } = model;
  const element = h(".tall.entries");
  const entry = (gap) => {
    const count = gap.processes.reduce(
      (sum, index, at) => sum + (scope().has(index) ? gap.counts[at] : 0),
      0,
    );
    const owners = gap.here.length > 0 && [
      " in ",
      h("button.link", { onclick: () => select(gap.here) }, who(data, gap.here)),
    ];
    return h(
      ".entry",
      gap.title && h("p", h("strong", gap.title), owners),
      h("p", sentence(gap.reason), count > 0 && ` (${number(count)})`),
      h("p.dim", sentence(gap.remedy)),
    );
  };
  const update = scoped(() => {
    const fits = matcher(get("q"));
    const found = model.gaps().filter((gap) => fits(`${gap.title} ${gap.reason}`));
    const lines = (title, texts) =>
      texts.length > 0 && [h("h3", title), texts.map((text) => h(".entry", text))];
    fill(
      element,
      notes(
        scope().ranged &&
          found.some((gap) => gap.until === undefined) &&
          "A gap that has no time is shown if its processes ran during the range.",
      ),
      h("h3", `Missing from the ${data.subject}`),
      found.length
        ? found.map(entry)
        : h(".entry.dim", get("q") ? "No gap matches." : "Nothing is known to be missing."),
      lines("Of the whole recording", data.sampling ?? []),
      lines("Empty", data.empty ? [] : Object.values(data.absent)),
      lines("Left out of this page", model.omissions),
    );
  }, "q");
  return { element, update };
}
