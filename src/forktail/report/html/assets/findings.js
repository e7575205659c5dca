// The cards that the page opens on. Each line leads to its tab.

import { stackLabel } from "./details.js";
import { fill, h } from "./dom.js";
import { counted, duration, number, percent, size } from "./format.js";
import { TRENDS_ARE_WHOLE, remarksIn, trendsIn } from "./growth.js";
import { VERDICTS, leakVerdict, leaksIn, sitesIn } from "./memory.js";
import { scoped, who } from "./scope.js";
import { KIND } from "./stacks.js";
import { set } from "./state.js";
import { LEAKS_ARE_UNTIMED } from "./views.js";

const LEADS = 3;
const NOTABLE = 0.05;

function go(changes) {
  set({ q: "", zoom: "", sort: "", row: "", ...changes });
  document.querySelector(".tabs").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function lead(label, figure, share, changes) {
  const bar = h("i", { style: { width: `${100 * share}%` } });
  return h("button.lead", { onclick: () => go(changes) }, bar, h("span", label), h("b", figure));
}

/** A `caveat` is a few words, and a sentence that explains them. */
function card(title, tint, { figure, mood = "", detail, text, leads, caveat }) {
  return h(
    `section.card.finding.${tint}`,
    { "aria-label": title },
    h("h2", h("span.swatch"), title, caveat && h("span.caveat", { title: caveat[1] }, caveat[0])),
    h(`p.figure${mood && `.${mood}`}`, figure),
    detail && h("p.detail", { title: detail }, detail),
    text && h("p.dim", text),
    leads,
  );
}

function leaks(model) {
  const { data, stacks, scope, views } = model;
  const { totals, groups } = leaksIn(model);
  const [mood, figure] = leakVerdict(model, totals);
  const write = views.leaks.write;
  const reachable = scope().processes.reduce((sum, each) => sum + (each.reachable ?? 0), 0);
  const others = Object.entries({
    possible: totals.possible,
    unfreed: totals.unfreed,
    reachable,
  }).filter(([, bytes]) => bytes);
  const parts = others.map(([kind, bytes]) => `${write(bytes)} ${VERDICTS[kind]}`);
  if (mood === "bad")
    parts.unshift(
      `in ${counted(groups.filter((each) => !(each.kind in { possible: 1, unfreed: 1 })).length, "place")}`,
    );
  const whole = Object.values(totals).reduce((a, b) => a + b);
  const isPartial = mood === "bad" && model.gaps().some((gap) => gap.hidesLeaks);
  return card("Leaks", "leak", {
    figure,
    mood,
    detail: parts.join(", "),
    text: data.absent.heap,
    leads: groups.slice(0, LEADS).map((each) =>
      lead(stackLabel(stacks, each.node), write(each.bytes), each.bytes / whole, {
        tab: "leaks",
        row: `${each.key}`,
      }),
    ),
    caveat: scope().ranged
      ? ["leaks have no times", LEAKS_ARE_UNTIMED]
      : isPartial && ["not all checked", "See the gaps."],
  });
}

function peak(model) {
  const { data, stacks, scope, views, heap } = model;
  const { highest } = heap();
  const largest = scope().processes.reduce(
    (best, each) => (highest[each.index] > (highest[best?.index] ?? 0) ? each : best),
    null,
  );
  if (!largest)
    return card("Peak heap", "heap", {
      figure: "-",
      text: data.absent.heap ?? "Nothing was allocated in the selection.",
    });
  const sites = sitesIn(model, (process) => process === largest.index).sort(
    (a, b) => b.peak - a.peak,
  );
  const whole = sites.reduce((sum, site) => sum + site.peak, 0);
  const line = (site) =>
    lead(stackLabel(stacks, site.node, 2), views.peak.write(site.peak), site.peak / whole, {
      tab: "heap",
      row: `${site.node}`,
    });
  const doubt = heap().doubt("peak", scope()) || (data.estimated && data.heapNotes[0]);
  return card("Peak heap", "heap", {
    figure: views.peak.write(highest[largest.index]),
    detail: `in ${who(data, [largest.index])}${largest.rss && !scope().ranged ? `, RSS ${size(largest.rss)}` : ""}`,
    leads: sites
      .slice(0, LEADS)
      .filter((site) => site.peak)
      .map(line),
    caveat: doubt && ["estimated", doubt],
  });
}

/** Only of processes that ran on: while a program that ends is at work, most of it grows. */
function growth(model) {
  const { data, stacks, scope } = model;
  const rising = trendsIn(model).filter(
    (each) => each.rate && data.processes[each.processes[0]].running,
  );
  const remarks = remarksIn(model).filter((each) => data.processes[each.process].running);
  if (!rising.length && !remarks.length) return null;
  const fastest = Math.max(...rising.map((each) => each.pace));
  const line = (each) =>
    lead(stackLabel(stacks, each.node), each.rate, each.pace / fastest, {
      tab: "growth",
      row: `${each.key}`,
    });
  return card("Growth", "rss", {
    figure: rising[0]?.rate ?? "RSS only",
    mood: rising[0]?.mood ?? "warning",
    detail: rising.length > 0 && `${rising[0].shape}, in ${who(data, rising[0].processes)}`,
    leads: [
      ...rising.map(line),
      ...remarks.map((each) => lead(each.text, "", 0, { tab: "growth" })),
    ].slice(0, LEADS),
    caveat: scope().ranged && ["whole recording", TRENDS_ARE_WHOLE],
  });
}

function time(model, name, title) {
  const { data, stacks, scope } = model;
  const view = model.views[name];
  const { whole, byFunction, notes } = view.summary();
  const ranked = [...byFunction.keys()]
    .filter((fn) => byFunction[fn])
    .sort((a, b) => byFunction[b] - byFunction[a]);
  const isCode = (fn) => stacks.kind(fn) < KIND.marker;
  const line = (fn) => {
    const module =
      !stacks.name(fn).includes(stacks.module(fn)) &&
      !stacks.name(fn).startsWith("[") &&
      h("span.where", stacks.module(fn));
    return lead(
      [stacks.brief(fn), module],
      percent(byFunction[fn], whole),
      byFunction[fn] / whole,
      { tab: "functions", view: name, row: `${fn}` },
    );
  };
  const rest = ranked.filter((fn) => !isCode(fn) && byFunction[fn] >= NOTABLE * whole);
  const shares = rest.map(
    (fn) => `${percent(byFunction[fn], whole)} ${stacks.name(fn).slice(1, -1)}`,
  );
  const average = `${(whole / scope().length).toFixed(2)} ${name === "cpu" ? "CPUs" : "threads"} on average`;
  const untimed = notes.find((note) => note.includes("no times"));
  const isDistorted = rest.some((fn) => stacks.name(fn) === "[forktail agent]");
  return card(title, view.tint, {
    figure: duration(whole),
    detail: whole > 0 && [average, ...shares].join(", "),
    text: data.absent[view.part],
    leads: ranked.filter(isCode).slice(0, LEADS).map(line),
    caveat: untimed
      ? ["samples only", untimed]
      : isDistorted && ["includes the agent", "For a true profile, record with --cpu alone."],
  });
}

function events(model) {
  const { types, total, rough } = model.eventsHere();
  const line = (each) =>
    lead(each.name, rough(each) + number(each.count), each.count / total.count, {
      tab: "events",
      q: each.name,
    });
  return card("Events", "event", {
    figure: rough(total) + number(total.count),
    detail: `of ${counted(types.length, "type")}`,
    leads: types.slice(0, LEADS).map(line),
  });
}

function gaps(model) {
  const found = model.gaps();
  const line = (gap) =>
    lead(
      [gap.title && `${gap.title}: `, gap.reason],
      gap.here.length > 1 && `×${number(gap.here.length)}`,
      0,
      { tab: "gaps" },
    );
  const pruned = model.omissions
    .slice(0, 1)
    .map(() => lead("Some detail is left out of this page", "", 0, { tab: "gaps" }));
  return card("Gaps", "gap", {
    figure: found.length ? number(found.length) : "None",
    mood: found.length ? "warning" : "good",
    text: found.length ? "in what was recorded" : "Nothing is known to be missing.",
    leads: [...found.slice(0, LEADS - pruned.length).map(line), pruned],
  });
}

export function findings(model) {
  const { data } = model;
  const element = h(".findings");
  const update = scoped(() => {
    const cards = [
      data.leaks && [leaks(model), data.growth && growth(model), peak(model)],
      data.cpu && time(model, "cpu", "CPU time"),
      data.waits && time(model, "off-cpu", "Waiting"),
    ]
      .flat()
      .filter(Boolean);
    fill(element, cards, data.events && cards.length < 4 && events(model), gaps(model));
  });
  return { element, update };
}
