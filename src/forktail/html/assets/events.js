// The tab of events: one row for each type, and one for each event.

import { timeOfDay } from "./clock.js";
import { stackDetails } from "./details.js";
import { facts, fill, h, notes } from "./dom.js";
import { duration, matcher, number } from "./format.js";
import { UNFINISHED, endOf } from "./model.js";
import { scoped, select, selectThreads, who } from "./scope.js";
import { get, set } from "./state.js";
import { table } from "./table.js";
import { whichThreads } from "./threads.js";

/** Of spans, in rising order of duration, each standing for `weight` of them. */
function percentile(events, rows, percent) {
  let wanted = (rows.reduce((sum, row) => sum + events.weight[row], 0) * percent) / 100;
  return events.duration[rows.find((row) => (wanted -= events.weight[row]) <= 0)] ?? 0;
}

/** The events within the scope, and what they add up to by type. */
export function eventsIn({ data, scope }) {
  const { events } = data;
  const here = scope();
  const rows = [];
  const types = events.types.map((type) => ({ ...type, count: 0, thinned: false, ended: [] }));
  for (let row = 0; row < events.time.length; row++) {
    if (!here.chosen[events.process[row] + 1] || !here.meets(events.time[row], endOf(data, row)))
      continue;
    if (!here.hasThread(events.thread[row])) continue;
    const type = types[events.type[row]];
    rows.push(row);
    type.count += events.weight[row];
    type.thinned ||= events.weight[row] !== 1;
    if (type.kind === "span" && events.duration[row] !== UNFINISHED) type.ended.push(row);
  }
  for (const type of types) {
    type.ended.sort((a, b) => events.duration[a] - events.duration[b]);
    [type.median, type.p99] = [50, 99].map((percent) => percentile(events, type.ended, percent));
    type.longest = events.duration[type.ended.at(-1)] ?? 0;
  }
  const total = {
    count: types.reduce((sum, type) => sum + type.count, 0),
    thinned: types.some((type) => type.thinned),
  };
  // The weights of a whole series add up to its exact count.
  const rough = (each) => (each.thinned && (here.ranged || here.selected.size) ? "~" : "");
  return {
    rows,
    total,
    rough,
    types: types
      .filter((type) => type.count || type.ended.length)
      .sort((a, b) => b.count - a.count),
  };
}

export function lasted(events, row) {
  if (events.duration[row] === UNFINISHED) return "no end";
  return events.types[events.type[row]].kind === "span" ? duration(events.duration[row]) : "";
}

export function fieldList(events, row, text = events.fields[row]) {
  const pair = (line) => {
    const [name, ...value] = line.split(" = ");
    return [name, h("code", value.join(" = "))];
  };
  return facts(...text.split("\n").filter(Boolean).map(pair));
}

export function eventsPanel(model) {
  const { data, scope, eventsHere } = model;
  const { events } = data;
  const name = (row) => events.types[events.type[row]].name;
  const owner = (row) =>
    (isThreaded(row) && thread(row)?.name) || (data.processes[events.process[row]]?.name ?? "");
  const fields = (row) => events.fields[row].replaceAll("\n", ", ");
  const thread = (row) => data.threads[events.thread[row]];
  const isThreaded = (row) => data.processes[events.process[row]]?.isThreaded;
  const context = (row) => events.contexts[events.context[row]];
  const when = (row) =>
    data.clockless ? scope().moment(events.time[row]) : `${(events.time[row] / 1e9).toFixed(9)} s`;
  const hasSpans = events.types.some((type) => type.kind === "span");
  const aside = h("aside");

  function reveal(row) {
    const [start, end] = [events.time[row], endOf(data, row)];
    const margin = (end - start) / 5 || scope().length / 20;
    scope().setRange(start - margin, end + margin);
  }

  function pick(row) {
    if (row === undefined) return fill(aside);
    const process = events.process[row];
    const link = (action, text) => h("button.link", { onclick: action }, text);
    fill(
      aside,
      h("h3", name(row)),
      facts(
        ["At", link(() => reveal(row), when(row))],
        events.origin && [
          "Time of day",
          `${timeOfDay(events.origin, events.time[row]).join(" ")} UTC`,
        ],
        lasted(events, row) && ["Duration", lasted(events, row)],
        process >= 0 && ["In", link(() => select([process]), who(data, [process]))],
        thread(row) && [
          "Thread",
          isThreaded(row)
            ? link(() => selectThreads([thread(row).index]), whichThreads([thread(row)]))
            : thread(row).tid,
        ],
      ),
      events.fields[row] && [h("h4", "Fields"), fieldList(events, row)],
      context(row) && [h("h4", "Context"), fieldList(events, row, context(row))],
      events.node && stackDetails(model, events.node[row], "event"),
    );
  }

  const summary = table("Types of event", {
    sort: "types",
    open: (type) => set({ q: get("q") === type.name ? "" : type.name }),
  });
  const list = table("Events", { key: (row) => row, pick, open: reveal });
  summary.element.classList.add("brief");
  const estimate = (title, field) => ({
    title,
    value: (type) => type[field],
    show: (type) => type.ended.length > 0 && (type.thinned ? "~" : "") + duration(type[field]),
  });
  const typeColumns = [
    {
      title: "Count",
      value: (type) => type.count,
      show: (type) => eventsHere().rough(type) + number(type.count),
      bar: "event",
      width: "136px",
    },
    { title: "Type", text: true, value: (type) => type.name },
    ...(hasSpans
      ? [
          estimate("Median", "median"),
          estimate("p99", "p99"),
          {
            ...estimate("Longest", "longest"),
            show: (type) => type.ended.length > 0 && duration(type.longest),
          },
        ]
      : []),
  ];
  const columns = [
    { title: "Time", value: (row) => events.time[row], show: when, width: "124px" },
    events.origin && {
      title: "Time (UTC)",
      value: (row) => events.time[row],
      show: (row) => timeOfDay(events.origin, events.time[row], 6)[1],
      width: "128px",
    },
    { title: "Event", text: true, names: true, value: name, width: "190px" },
    hasSpans && {
      title: "Duration",
      value: (row) => events.duration[row],
      show: (row) => lasted(events, row),
      width: "92px",
    },
    { title: "In", text: true, value: owner, width: "120px" },
    { title: "Fields", text: true, value: fields },
  ].filter(Boolean);
  const matching = scoped(() => {
    const fits = matcher(get("q"));
    const types = events.types.map((type) => fits(type.name));
    const contexts = events.contexts.map(fits);
    return eventsHere().rows.filter(
      (row) =>
        types[events.type[row]] ||
        contexts[events.context[row]] ||
        fits(fields(row)) ||
        fits(owner(row)),
    );
  }, "q");
  return {
    element: h(".split", h(".column", notes(events.notes), summary.element, list.element), aside),
    update() {
      summary.show({
        columns: typeColumns,
        rows: eventsHere().types,
        order: "Count,down",
        empty: "No event is in the selection.",
      });
      list.show({
        columns,
        rows: matching(),
        order: "Time,up",
        empty: eventsHere().rows.length > 0 && "No event matches.",
      });
    },
  };
}
