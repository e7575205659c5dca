// The two tabs that divide up a view: the flame graph, and the table of functions.

import { rootBox } from "./boxes.js";
import { functionDetails } from "./details.js";
import { facts, fill, h, hash, notes, onKeys, segments } from "./dom.js";
import { flameGraph } from "./flame.js";
import { matcher, percent } from "./format.js";
import { exactly, numbered } from "./lens.js";
import { moduleDetails, modulesOf } from "./modules.js";
import { scoped } from "./scope.js";
import { KIND } from "./stacks.js";
import { get, oneOf, set } from "./state.js";
import { table } from "./table.js";

const KERNEL_HUE = 262;
const PYTHON_HUE = 54;
const DIVISIONS = { function: "By function", module: "By module" };
const FEW_SAMPLES = 50;
// These hues glare at the saturation that suits the others.
const CALM = { heap: 0.6, leak: 0.85 };

/** The one in the URL, or else the first that has much to show. */
function viewName({ data, views }) {
  if (Object.hasOwn(views, get("view"))) return get("view");
  if (data.cpu?.count >= FEW_SAMPLES) return "cpu";
  if (data.waits?.count) return "off-cpu";
  if (!data.sites || data.absent.heap) return Object.keys(views)[0];
  return data.processes.some((each) => each.lost) ? "leaks" : "allocated";
}

function whyNothing({ data, scope }, view) {
  const narrowed = scope().ranged || scope().selected.size;
  if (view.summary().unfocused) return "No stack of this view passes through the focus.";
  return (
    data.absent[view.part] ??
    (narrowed ? "This view has nothing in the selection." : "This view has nothing.")
  );
}

/** The frame that both tabs have. */
function frame(model, content, ...tools) {
  const titles = Object.fromEntries(
    Object.entries(model.views).map(([name, view]) => [name, view.title]),
  );
  const chooser = segments("View", titles, (view) => set({ view, zoom: "", row: "" }));
  const [status, remarks, blank, aside] = [h("span.status"), h("div"), h("p.blank"), h("aside")];
  const element = h(
    ".split",
    h(".column", h(".tools", chooser.element, tools, status), remarks, blank, content),
    aside,
  );
  const view = () => model.views[viewName(model)];

  function update() {
    const { own, total } = view().measure();
    chooser.show(viewName(model));
    fill(remarks, notes(view().summary().notes));
    const matched = get("q") && model.stacks.matching(own, get("q"));
    const found = matched
      ? `Matched ${view().write(matched)} (${percent(matched, total[0])}) of `
      : "No match in ";
    const { unfocused } = view().summary();
    const all = total[0] + unfocused;
    const part = get("focus") && ` in focus, ${percent(total[0], all)} of ${view().write(all)}`;
    fill(status, total[0] > 0 && [get("q") && found, view().write(total[0]), part]);
    fill(blank, whyNothing(model, view()));
    [blank.hidden, content.hidden] = [total[0] > 0, !total[0]];
  }
  return { element, aside, view, update };
}

/** A function wherever it is called from. Where it recurses, a line counts once. */
function wholeFunction(model, view, fn) {
  const { parent, frame, functionAt } = model.stacks;
  const { total } = view.measure();
  const parts = [];
  let sum = 0;
  for (let node = 0; (node = functionAt.indexOf(fn, node + 1)) > 0;) {
    if (!total[node]) continue;
    let [above, recurses] = [parent[node], false];
    for (; above && frame[above] !== frame[node]; above = parent[above])
      recurses ||= functionAt[above] === fn;
    if (above) continue;
    parts.push([node, total[node], recurses]);
    if (!recurses) sum += total[node];
  }
  return functionDetails(model, view, fn, parts, view.summary().byFunction[fn], sum, true);
}

/** What to show until the reader picks something: the user's own function that is most to blame. */
function mostNotable({ stacks }, view) {
  const focused = numbered(stacks, get("focus"));
  if (focused !== undefined) return focused;
  const { functionAt } = stacks;
  const sums = view.summary().byFunction.map((value) => value / 1e9);
  const isOwn = (fn) => stacks.kind(fn) === KIND.own;
  view.add((node, value) => {
    const [own, named] = [stacks.above(node, isOwn), stacks.named(node)];
    if (own) sums[functionAt[own]] += value;
    if (named) sums[functionAt[named]] += value / 4;
  });
  return sums.reduce((best, sum, fn) => (sum > sums[best] ? fn : best), 0);
}

export function flamePanel(model) {
  const { stacks, data } = model;
  const label = (box) => (box.parent ? stacks.brief(box.fn) : "all");
  const graph = flameGraph(stacks, {
    label,
    tip(box) {
      const { measure } = box.graph;
      const amount = (value) => `${view().write(value)} (${percent(value, measure.total[0])})`;
      const [own, module] = [box.own(measure), box.parent && stacks.module(box.fn)];
      const name = box.parent ? stacks.name(box.fn) : "all";
      return [
        h("strong", name),
        facts(["Total", amount(box.value)], own && ["Own", amount(own)], module && ["In", module]),
      ];
    },
    color(box, colors) {
      const kind = stacks.kind(box.fn);
      if (kind >= KIND.marker) return colors("marker");
      const variety = hash(stacks.name(box.fn)) - 0.5;
      let hue = kind === KIND.kernel ? KERNEL_HUE + 12 * variety : view().hue + 26 * variety;
      if (stacks.functions.python[box.fn]) hue = PYTHON_HUE + 8 * variety;
      const shade = kind === KIND.own ? "own" : stacks.isNameless(box.fn) ? "nameless" : "library";
      const calm = kind === KIND.kernel ? CALM.heap : (CALM[view().tint] ?? 1);
      const light = Number(colors(`light-${shade}`)) - 4 * variety;
      return `hsl(${hue} ${colors(`saturation-${shade}`) * calm}% ${light}%)`;
    },
    focus(box) {
      const { measure, inverted } = box.graph;
      if (!box.value) return fill(aside);
      if (!box.parent) return fill(aside, wholeFunction(model, view(), mostNotable(model, view())));
      const parts = box.nodes.map((node, i) => [
        node,
        inverted ? measure.own[box.sources[i]] : measure.total[node],
      ]);
      fill(aside, functionDetails(model, view(), box.fn, parts, box.own(measure), box.value));
    },
  });
  const flip = (name) => () => set({ [name]: get(name) ? "" : "1", zoom: "" });
  const inverted = h(
    "button.toggle",
    { onclick: flip("inverted"), title: "Start from the innermost functions (i)" },
    "Inverted",
  );
  const merged = h(
    "button.toggle",
    { onclick: flip("merged"), title: "Do not divide by the processes' names" },
    "Merge programs",
  );
  const isOneProgram = new Set(data.processes.map((each) => each.name)).size < 2;
  const { element, aside, view, update } = frame(
    model,
    graph.element,
    inverted,
    !isOneProgram && merged,
    graph.reset,
  );
  onKeys(document.documentElement, { i: flip("inverted") });
  const root = scoped(
    () => rootBox(stacks, view().measure(), !!get("inverted"), !!get("merged")),
    "view",
    "inverted",
    "merged",
  );
  return {
    element,
    update() {
      update();
      inverted.setAttribute("aria-pressed", !!get("inverted"));
      merged.setAttribute("aria-pressed", !!get("merged"));
      graph.show(root());
    },
  };
}

export function functionsPanel(model) {
  const { stacks } = model;
  const isByModule = () => oneOf("by", DIVISIONS) === "module";

  /** An inverted graph starts only from functions that have something of their own. */
  function openFunction(fn) {
    const where = view().summary().byFunction[fn]
      ? { inverted: "1", zoom: `${fn}` }
      : { inverted: "", zoom: "", focus: exactly(fn) };
    set({ tab: model.data.errors ? "flame" : "", q: "", row: "", sort: "", ...where });
  }

  const lists = {
    function: table("Functions", {
      key: (fn) => fn,
      pick: (fn) => fill(aside, fn !== undefined && wholeFunction(model, view(), fn)),
      open: openFunction,
    }),
    module: table("Modules", {
      key: (module) => module.key,
      pick: (module) => fill(aside, module && moduleDetails(stacks, view(), module)),
      open: (module) => set({ by: "", row: "", q: module.name }),
    }),
  };
  const holder = h(".column.fills");
  const chooser = segments("Rows", DIVISIONS, (by) =>
    set({ by: by === "function" ? "" : by, row: "" }),
  );
  const { element, aside, view, update } = frame(model, holder, chooser.element);
  const totals = scoped(() => stacks.totalByFunction(view().measure().total), "view");
  const modules = scoped(() => modulesOf(stacks, view()), "view");

  function amount(title, value) {
    const { write, tint, summary } = view();
    const show = (row) =>
      value(row) ? [write(value(row)), h("span.share", percent(value(row), summary().whole))] : "-";
    return { title, value, show, bar: tint, width: "150px" };
  }

  function byFunction() {
    const [own, total, unnamed] = [view().summary().byFunction, totals(), view().withUnnamed?.()];
    const fits = get("q") && stacks.search(get("q")).functions;
    // A program has something of its own only if whole stacks are hidden.
    const rows = [...total.keys()].filter(
      (fn) => total[fn] && (stacks.kind(fn) !== KIND.program || own[fn]) && (!fits || fits[fn]),
    );
    const columns = [
      unnamed?.gained.size && amount("With unnamed", (fn) => unnamed.values[fn]),
      amount("Own", (fn) => own[fn]),
      amount("Total", (fn) => total[fn]),
      { title: "Function", text: true, value: (fn) => stacks.name(fn) },
      { title: "Module", text: true, value: (fn) => stacks.module(fn), width: "170px" },
    ].filter(Boolean);
    return { columns, rows, order: `${columns[0].title},down`, empty: "No function matches." };
  }

  function byModule() {
    const fits = matcher(get("q"));
    const show = (each) => [each.name, each.path !== each.name && h("span.where", each.path)];
    const columns = [
      amount("Own", (each) => each.own),
      amount("Total", (each) => each.total),
      { title: "Module", text: true, value: (each) => each.name, show },
    ];
    const rows = modules().filter((each) => fits(each.path || each.name));
    return { columns, rows, order: "Own,down", empty: "No module matches." };
  }

  const content = scoped(() => (isByModule() ? byModule() : byFunction()), "view", "q", "by");
  return {
    element,
    update() {
      const list = lists[oneOf("by", DIVISIONS)];
      if (holder.firstChild !== list.element) fill(holder, list.element);
      chooser.show(oneOf("by", DIVISIONS));
      update();
      list.show(content());
    },
  };
}
