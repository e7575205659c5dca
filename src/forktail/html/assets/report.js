// The page of a recording, or of a plain trace.

import { fill, h, notes } from "./dom.js";
import { errorsPanel } from "./errors.js";
import { holdersPanel } from "./holders.js";
import { eventsIn, eventsPanel } from "./events.js";
import { findings } from "./findings.js";
import { growthPanel } from "./growth.js";
import { lensBar, lensChips } from "./lensbar.js";
import { gapsPanel, processesPanel } from "./lists.js";
import { locksPanel } from "./locks.js";
import { leaksPanel, sitesPanel } from "./memory.js";
import { modelOf } from "./model.js";
import { flamePanel, functionsPanel } from "./profile.js";
import { scoped, who } from "./scope.js";
import { header, onEscape, start, tabs } from "./shell.js";
import { set } from "./state.js";
import { threadsPanel } from "./threadlist.js";
import { whichThreads } from "./threads.js";
import { timeline } from "./timeline.js";

const KEYS = [
  [
    "p",
    "Go to the processes: Enter selects one, Space adds one, Shift+Enter takes its descendants too",
  ],
  ["f", "Find processes or threads"],
  ["o", "Focus on a function: only the stacks through it"],
  ["h", "Hide functions or modules: charge them to their callers"],
  ["w s a d", "Zoom the range of time in and out, and move it"],
];

function chips({ data, scope, stacks }) {
  const element = h(".chips");
  const chip = (name, text) =>
    h(
      "button.chip",
      { onclick: () => set({ [name]: "" }), title: "Undo this filter (Esc)" },
      h("span", text),
    );
  const update = scoped(() => {
    const { selected, threads, ranged, from, until } = scope();
    fill(
      element,
      threads.size > 0
        ? chip("th", whichThreads([...threads].map((index) => data.threads[index])))
        : selected.size > 0 && chip("p", who(data, selected)),
      ranged && chip("t", `${scope().moment(from)} to ${scope().moment(until)}`),
      stacks && lensChips(stacks),
    );
  });
  return { element, update };
}

function panelsOf(model) {
  const { data } = model;
  const hasStacks = !data.empty && (data.cpu || data.sites || Object.keys(data.views ?? {}).length > 0);
  const hasHeap = !data.empty && data.sites;
  const all = {
    errors: data.errors?.rows.length > 0 && ["Errors", errorsPanel],
    flame: hasStacks && ["Flame graph", flamePanel],
    functions: hasStacks && ["Functions", functionsPanel],
    leaks: hasHeap && ["Leaks", leaksPanel, model.unlensed],
    heap: hasHeap && ["Heap sites", sitesPanel],
    growth: hasHeap && data.growth && ["Growth", growthPanel, model.unlensed],
    holders: hasHeap && data.holders?.rows.length > 0 && ["Holders", holdersPanel, model.unlensed],
    locks: data.locks && ["Locks", locksPanel, model.unlensed],
    events: data.events && !data.empty && ["Events", eventsPanel, model.unlensed],
    processes: data.subject === "recording" && !data.empty && ["Processes", processesPanel],
    threads: data.processes.some((each) => each.isThreaded) && ["Threads", threadsPanel],
    gaps: ["Gaps", gapsPanel],
  };
  const present = Object.entries(all).filter(([, panel]) => panel);
  return Object.fromEntries(
    present.map(([name, [title, make, its = model]]) => [name, { title, make: () => make(its) }]),
  );
}

start((data) => {
  const model = modelOf(data);
  model.eventsHere = scoped(() => eventsIn(model));
  const filters = chips(model);
  const reasons = Object.values(data.absent).map((reason) => h("p", reason));
  const banner =
    data.empty && h("section.card.banner", h("h2", `This ${data.subject} is empty`), reasons);
  const parts = [
    !data.empty && findings(model),
    data.processes.length > 0 && timeline(model),
    tabs(panelsOf(model), lensBar(model)),
  ].filter(Boolean);
  onEscape(["q"], ["zoom"], ["focus"], ["hide"], ["find"], ["t"], ["p", "th"]);
  document.body.append(
    header(data.title, data.facts, KEYS, filters.element),
    h(
      "main",
      banner,
      data.notices?.length > 0 && h("section.card.notices", notes(data.notices)),
      parts.map((part) => part.element),
    ),
  );
  return () => [filters, ...parts].forEach((part) => part.update());
});
