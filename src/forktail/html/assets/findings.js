// The cards that the page opens on. Each line leads to its tab.

import { LEADS, card, lead } from "./cards.js";
import { stackLabel } from "./details.js";
import { fill, h } from "./dom.js";
import { errorsCard } from "./errors.js";
import { locksCard } from "./locks.js";
import { counted, duration, number, percent, sentence, size } from "./format.js";
import { TRENDS_ARE_WHOLE, remarksIn, trendsIn } from "./growth.js";
import { callerName, callersOf } from "./leaklines.js";
import { NOT_BY_THREAD } from "./lensbar.js";
import { VERDICTS, leakVerdict, leaksIn, sitesIn } from "./memory.js";
import { scoped, who } from "./scope.js";
import { KIND } from "./stacks.js";
import { get } from "./state.js";
import { LEAKS_ARE_UNTIMED } from "./views.js";

const NOTABLE = 0.05;
const DOUBTS = { possible: "possibly", unfreed: "unfreed" };

const OF_PROCESSES = ["whole process", NOT_BY_THREAD];
const FOCUSED = ["focused", "Only the stacks through the function in focus are counted."];

/** The largest few sums of `value`, each with the `count` of what has its key, and the `first` of those. */
function leaders(each) {
  const sums = new Map();
  each((key, value, item) => {
    const sum = sums.get(key) ?? sums.set(key, { value: 0, count: 0, first: item }).get(key);
    sum.value += value;
    sum.count++;
  });
  return [...sums.values()].sort((a, b) => b.value - a.value).slice(0, LEADS);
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
    parts.unshift(`in ${counted(groups.filter((each) => !DOUBTS[each.kind]).length, "place")}`);
  const whole = Object.values(totals).reduce((a, b) => a + b);
  const isPartial = mood === "bad" && model.gaps().some((gap) => gap.hidesLeaks);
  const line = ({ node, kind, key }, bytes, where) =>
    lead(
      where?.isCaller
        ? [stacks.brief(stacks.functionAt[stacks.blamed(node)]), h("span.where", `< ${where.text}`)]
        : [stackLabel(stacks, node), where && h("span.where", where.text)],
      [DOUBTS[kind] && h("span.doubt", DOUBTS[kind]), write(bytes)],
      bytes / whole,
      { tab: "leaks", row: `${key}` },
      DOUBTS[kind] && "gap",
    );
  // A line that leaks for several callers has a line for each, if that leaves room for the others.
  let spare = LEADS - groups.length;
  const lines = (group) => {
    const { branches } = callersOf(model, group);
    if (!branches.length) return line(group, group.bytes);
    if (branches.length - 1 > spare)
      return line(group, group.bytes, { text: counted(branches.length, "caller") });
    spare -= branches.length - 1;
    return branches.map((each) =>
      line(group, each.bytes, { text: callerName(stacks, each), isCaller: true }),
    );
  };
  return card("Leaks", "leak", {
    figure,
    mood,
    detail: parts.join(", "),
    text: data.absent.heap,
    leads: groups.slice(0, LEADS).map(lines),
    caveat: scope().ranged
      ? ["leaks have no times", LEAKS_ARE_UNTIMED]
      : isPartial
        ? ["not all checked", "See the gaps."]
        : scope().threads.size > 0 && OF_PROCESSES,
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
  // A line that is reached in many ways is one finding.
  const lines = leaders((add) => {
    for (const { node, peak } of sites)
      if (peak) add(stacks.frame[stacks.blamed(node)], peak, node);
  });
  const line = ({ first, value, count }) =>
    lead(
      [stackLabel(stacks, first), count > 1 && h("span.where", counted(count, "stack"))],
      views.peak.write(value),
      value / whole,
      { tab: "heap", row: `${first}` },
    );
  const doubt = heap().doubt("peak", scope());
  return card("Peak heap", "heap", {
    figure: views.peak.write(highest[largest.index]),
    detail: `in ${who(data, [largest.index])}${largest.rss && !scope().ranged ? `, RSS ${size(largest.rss)}` : ""}`,
    leads: lines.map(line),
    caveat: scope().threads.size ? OF_PROCESSES : doubt && ["estimated", doubt],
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

function hottest({ stacks }, view) {
  const { values, gained } = view.withUnnamed();
  const where = (fn) =>
    gained.has(fn) ? "and unnamed code below" : !stacks.isNameless(fn) && stacks.module(fn);
  return [...values.keys()]
    .filter((fn) => values[fn] && stacks.kind(fn) !== KIND.marker)
    .sort((a, b) => values[b] - values[a])
    .slice(0, LEADS)
    .map((fn) => ({ fn, value: values[fn], name: stacks.brief(fn), where: where(fn) }));
}

/** A caller has no time of its own, so in the usual order its row would be among the last. */
function longestWaits(_, view) {
  return view
    .waits()
    .slice(0, LEADS)
    .map((each) => ({ ...each, sort: "Total,down" }));
}

function time(model, name, title, findLeads) {
  const { data, stacks, scope } = model;
  const view = model.views[name];
  const { whole, byFunction, notes } = view.summary();
  const line = (each) =>
    lead(
      [
        h("span", { title: stacks.name(each.fn) }, each.name),
        each.where && h("span.where", each.where),
      ],
      percent(each.value, whole),
      each.value / whole,
      { tab: "functions", view: name, row: `${each.fn}`, sort: each.sort ?? "" },
    );
  const rest = [...byFunction.keys()]
    .filter((fn) => stacks.kind(fn) === KIND.marker && byFunction[fn] > NOTABLE * whole)
    .sort((a, b) => byFunction[b] - byFunction[a]);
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
    leads: findLeads(model, view).map(line),
    caveat: get("focus")
      ? FOCUSED
      : untimed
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

/** Of a plain trace. */
function busiestLanes({ data, eventsHere }) {
  const { rows, total, rough } = eventsHere();
  const { process, weight } = data.events;
  const found = leaders((add) =>
    rows.forEach((row) => add(process[row], weight[row], process[row])),
  );
  const line = ({ first, value }) =>
    lead(who(data, [first]), rough(total) + number(value), value / total.count, {
      p: `${first + 1}`,
    });
  return card("Lanes", "wait", {
    figure: number(new Set(rows.map((row) => process[row])).size),
    detail: "with events; these have the most",
    leads: found.map(line),
  });
}

function gaps(model) {
  const found = model.gaps();
  const line = (gap) =>
    lead(
      gap.title ? `${gap.title}: ${gap.reason}` : sentence(gap.reason),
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
      data.errors && errorsCard(model),
      data.leaks && [leaks(model.unlensed), data.growth && growth(model.unlensed), peak(model)],
      data.cpu && time(model, "cpu", "CPU time", hottest),
      data.waits && time(model, "off-cpu", "Waiting", longestWaits),
      data.locks && locksCard(model),
    ]
      .flat()
      .filter(Boolean);
    const lanes = data.subject === "trace" && data.processes.length > 1 && busiestLanes(model);
    fill(element, cards, data.events && cards.length < 4 && events(model), lanes, gaps(model));
  });
  return { element, update };
}
