// The page of `forktail diff`.

import { rootBox } from "./boxes.js";
import { LEADS, card, lead } from "./cards.js";
import { facts, fill, h, notes, onKeys, segments } from "./dom.js";
import { flameGraph } from "./flame.js";
import { UNITS, counted, percent, signed } from "./format.js";
import { header, onEscape, start, tabs } from "./shell.js";
import { Stacks } from "./stacks.js";
import { depending, get, oneOf, set } from "./state.js";
import { table } from "./table.js";

const WIDTHS = { both: "Both", before: "Before", after: "After" };

function relative(before, after) {
  if (before === after) return "unchanged";
  if (!before || !after) return before ? "gone" : "new";
  return `${after > before ? "+" : "−"}${percent(Math.abs(after - before), before)}`;
}

function tinted(change, text) {
  return h(change > 0 ? "span.worse" : change < 0 ? "span.better" : "span", text);
}

function compare(data) {
  const stacks = new Stacks(data);
  const measure = (...columns) => {
    const own = new Float64Array(stacks.size);
    for (const values of columns) data.rows.node.forEach((node, row) => (own[node] += values[row]));
    return { own, total: stacks.totals(own) };
  };
  const { before, after } = data.rows;
  const sides = { before: measure(before), after: measure(after) };
  const byFunction = (side) => {
    if (!data.own) return stacks.ownByFunction(sides[side].own);
    const sums = new Float64Array(data.functions.name.length);
    data.own.frame.forEach(
      (frame, row) => (sums[data.frames.function[frame]] = data.own[side][row]),
    );
    return sums;
  };
  return {
    ...sides,
    byFunction: Object.keys(sides).map(byFunction),
    stacks,
    write: (value) => (value && data.estimated ? "~" : "") + UNITS[data.unit](value),
    both: measure(before, after),
  };
}

function flamePanel(pair) {
  const { stacks, write } = pair;
  const values = (box) => (box.pair ??= [box.sum(pair.before), box.sum(pair.after)]);
  const name = (box) => (box.parent ? stacks.brief(box.fn) : "all");
  const status = h("span.status");
  const graph = flameGraph(stacks, {
    label(box) {
      const [before, after] = values(box);
      return before === after ? name(box) : `${name(box)}  ${signed(after - before, write)}`;
    },
    tip(box) {
      const [before, after] = values(box);
      const own = box.own(pair.after) - box.own(pair.before);
      return [
        h("strong", box.parent ? stacks.name(box.fn) : "all"),
        facts(
          ["Before", write(before)],
          ["After", write(after)],
          [
            "Change",
            tinted(after - before, `${signed(after - before, write)} (${relative(before, after)})`),
          ],
          ["In itself", tinted(own, signed(own, write))],
        ),
      ];
    },
    color(box, colors) {
      const [before, after] = values(box);
      const strength = (Math.abs(after - before) / Math.max(before, after)) ** 0.7;
      const [faint, strong] = [Number(colors("light-faint")), Number(colors("light-change"))];
      const saturation = Math.min(3 * strength, 1) * colors("saturation-change");
      return `hsl(${after > before ? 6 : 212} ${saturation}% ${faint + (strong - faint) * strength}%)`;
    },
    focus() {},
  });
  const widths = segments("Width", WIDTHS, (value) =>
    set({ width: value === "both" ? "" : value }),
  );
  const invert = () => set({ inverted: get("inverted") ? "" : "1", zoom: "" });
  const inverted = h("button.toggle", { onclick: invert }, "Inverted");
  onKeys(document.documentElement, { i: invert });
  const root = depending(["width", "inverted"], () =>
    rootBox(stacks, pair[oneOf("width", WIDTHS)], !!get("inverted"), false),
  );
  const legend = h("span.legend", h("span", "less"), h("i.scale"), h("span", "more"));

  function update() {
    widths.show(oneOf("width", WIDTHS));
    inverted.setAttribute("aria-pressed", !!get("inverted"));
    const [before, after] = [pair.before, pair.after].map(
      ({ own }) => get("q") && stacks.matching(own, get("q")),
    );
    fill(status, get("q") && `Matched: ${write(before)} before, ${write(after)} after`);
    graph.show(root());
  }
  return {
    element: h(
      ".tall",
      h(".tools", h("span.dim", "Width"), widths.element, inverted, graph.reset, status, legend),
      graph.element,
    ),
    update,
  };
}

function functionsPanel(pair) {
  const { stacks, write } = pair;
  const [ownBefore, ownAfter] = pair.byFunction;
  const [before, after] = [pair.before, pair.after].map(({ total }) =>
    stacks.totalByFunction(total),
  );
  const change = (title, was, now) => {
    const value = (fn) => now[fn] - was[fn];
    return {
      title,
      value,
      show: (fn) => tinted(value(fn), signed(value(fn), write)),
      width: "124px",
    };
  };
  const columns = [
    change("Own change", ownBefore, ownAfter),
    { title: "Own before", value: (fn) => ownBefore[fn], write },
    { title: "Own after", value: (fn) => ownAfter[fn], write },
    change("Total change", before, after),
    { title: "Total before", value: (fn) => before[fn], write },
    { title: "Total after", value: (fn) => after[fn], write },
    { title: "Function", text: true, value: (fn) => stacks.name(fn) },
  ];
  const list = table("Functions", { open: (fn) => set({ tab: "", q: stacks.name(fn), zoom: "" }) });
  const rows = depending(["q"], () =>
    [...before.keys()].filter(
      (fn) => (before[fn] || after[fn]) && stacks.search(get("q")).functions[fn],
    ),
  );
  const update = () =>
    list.show({ columns, rows: rows(), order: "Own change,down", empty: "No function matches." });
  return { element: h(".tall", list.element), update };
}

/** The functions whose own share moved most in one direction. */
function movers({ stacks, write, byFunction: [before, after] }, title, tint, sign) {
  const moved = after.map((value, fn) => sign * (value - before[fn]));
  const ranked = [...moved.keys()]
    .filter((fn) => moved[fn] > 0)
    .sort((a, b) => moved[b] - moved[a]);
  const whole = ranked.reduce((sum, fn) => sum + moved[fn], 0);
  const line = (fn) =>
    lead(
      [stacks.brief(fn), h("span.where", relative(before[fn], after[fn]))],
      signed(sign * moved[fn], write),
      moved[fn] / whole,
      { tab: "", q: stacks.name(fn) },
    );
  return card(title, tint, {
    figure: signed(sign * whole, write),
    detail: `in ${counted(ranked.length, "function")}`,
    leads: ranked.slice(0, LEADS).map(line),
  });
}

function cardsOf(pair, labels) {
  const [before, after] = [pair.before.total[0], pair.after.total[0]];
  return [
    card("Change", "event", {
      figure: tinted(after - before, signed(after - before, pair.write)),
      detail: relative(before, after),
      leads: [before, after].map((total, side) =>
        lead(
          [side ? "After" : "Before", h("span.where", labels[side])],
          pair.write(total),
          total / (Math.max(before, after) || 1),
          { tab: "", width: side ? "after" : "before" },
        ),
      ),
    }),
    movers(pair, "Grew", "leak", 1),
    movers(pair, "Shrank", "wait", -1),
  ];
}

function viewLabel({ title, rows }) {
  const [before, after] = [rows.before, rows.after].map((each) => each.reduce((a, b) => a + b, 0));
  return [title, h("span.where", tinted(after - before, relative(before, after)))];
}

start((data) => {
  const name = () => (Object.hasOwn(data.views, get("view")) ? get("view") : data.opening);
  const ofView = (make) => {
    const made = {};
    return () => (made[name()] ??= make());
  };
  const pair = ofView(() => compare(data.views[name()]));
  const following = (make) => () => {
    const [element, panel] = [h("div"), ofView(() => make(pair()))];
    const update = () => {
      if (element.firstChild !== panel().element) fill(element, panel().element);
      panel().update();
    };
    return { element, update };
  };
  const panels = tabs({
    flame: { title: "Flame graph", make: following(flamePanel) },
    functions: { title: "Functions", make: following(functionsPanel) },
  });
  const labels = Object.entries(data.views).map(([key, view]) => [key, viewLabel(view)]);
  const chooser = segments("View", Object.fromEntries(labels), (view) => set({ view, zoom: "" }));
  const [remarks, cards] = [h("section.card.notices"), h(".findings")];
  const blank = h("p.card.blank", "There is nothing to compare: both totals are zero.");
  const showView = depending(["view"], () => {
    chooser.show(name());
    fill(remarks, notes(data.notes, data.views[name()].notes));
    fill(cards, cardsOf(pair(), data.labels));
    remarks.hidden = !remarks.firstChild;
    panels.element.hidden = !pair().both.total[0];
    blank.hidden = !panels.element.hidden;
  });
  onEscape(["q"], ["zoom"]);
  document.body.append(
    header(data.title, ["Matched by function"], []),
    h("main", remarks, h(".views", chooser.element), cards, panels.element, blank),
  );
  return () => {
    showView();
    panels.update();
  };
});
