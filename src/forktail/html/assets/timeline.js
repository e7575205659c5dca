// The process tree as a timeline. Only the lanes in sight have elements, or are drawn.

import { brush, drawAxis, drawRange, ticks } from "./axis.js";
import { fill, h, hideTip, onKeys, showTip, surface, theme } from "./dom.js";
import { duration, number } from "./format.js";
import { branchesOf, familyOf, lanesOf } from "./lanes.js";
import { processFits } from "./lists.js";
import { overview } from "./overview.js";
import { scoped, select, selectThreads } from "./scope.js";
import { onTheme, searchBox } from "./shell.js";
import { depending, get, set } from "./state.js";
import { threadCell, threadTip } from "./threadlanes.js";
import { threadFits } from "./threadlist.js";
import { drawLane, eventAt, eventTip, processTip } from "./tracks.js";
import { cpuByProcess } from "./views.js";

const INDENT = 12;
const DEEPEST_INDENT = 10;

function figuresOf({ data, scope, views, cpu, heap }) {
  const sum = (value) => (members) => members.reduce((total, each) => total + value(each), 0);
  const amount = (value, write) => (value ? write(value) : "");
  const lost = (members) => {
    const bytes = sum((each) => each.lost)(members);
    return bytes
      ? h("span.bad", views.leaks.write(bytes))
      : members.some((each) => each.unchecked) && h("span.warning", "?");
  };
  const events = sum((each) =>
    each.events.reduce(
      (count, row) => count + data.events.weight[row] * scope().meets(data.events.time[row]),
      0,
    ),
  );
  return Object.entries({
    CPU: data.cpu && ((members) => amount(sum((each) => cpu()[each.index + 1])(members), duration)),
    "Peak heap":
      data.sites &&
      ((members) =>
        amount(
          members.reduce((most, each) => Math.max(most, heap().highest[each.index]), 0),
          views.peak.write,
        )),
    Lost: data.leaks && !data.estimated && lost,
    Events:
      !data.cpu &&
      data.events &&
      ((members) =>
        amount(
          events(members),
          (count) => (scope().ranged && data.events.thinned ? "~" : "") + number(count),
        )),
  }).filter(([, show]) => show);
}

export function timeline(model) {
  const { data, scope } = model;
  const noun = data.subject === "trace" ? "lanes" : "processes";
  const branches = branchesOf(data, cpuByProcess(data, { meets: () => true }));
  const figures = figuresOf(model);
  const charts = overview(model);
  const [axis, canvas, labels] = [h("canvas"), h("canvas"), h(".labels")];
  const holder = h("div", axis);
  const tracks = h(".tracks", labels, canvas);
  const scroller = h(
    ".lanes",
    { tabindex: 0, role: "tree", "aria-multiselectable": true, "aria-label": `The ${noun}` },
    tracks,
  );
  const sought = data.processes.some((each) => each.isThreaded) ? `${noun} or threads` : noun;
  const search = searchBox("find", `Find ${sought}${sought === noun ? "; Enter selects" : ""}`);
  const flipped = depending(
    ["flipped"],
    () =>
      new Set(
        get("flipped")
          .split(",")
          .map((id) => id - 1),
      ),
  );
  const foundThreads = (process) =>
    process.isThreaded ? process.threads.filter(threadFits(get("find"))) : [];
  const finder = () => {
    const fits = processFits(get("find"));
    return (process) => fits(process) || foundThreads(process).length > 0;
  };
  const layout = scoped(
    () => lanesOf(data, branches, scope(), flipped(), get("find") && finder()),
    "flipped",
    "find",
  );
  const majors = () => layout().lanes.filter((lane) => lane.kind === "process");
  const laneAt = (event) =>
    layout().lanes.findLast((lane) => lane.top <= event.offsetY + scroller.scrollTop);
  const indexes = (list) => list.flatMap((holder) => holder.members.map((each) => each.index));
  const family = (branch) => familyOf(branches, branch).map((each) => each.index);
  const isOpen = (branch) => majors().find((lane) => lane.branch === branch)?.expanded;
  const isSelected = (branch) => branch.members.some((each) => scope().selected.has(each.index));
  let cursor = branches[0];
  // The threads of the lane that the cursor is on, if it is not on their process's.
  let cursorThreads = null;
  const stops = () => layout().lanes.filter((lane) => lane.kind === "process" || lane.threads);
  const isCursor = (lane) => lane.branch === cursor && (lane.threads ?? null) === cursorThreads;
  const idOf = (branch, threads) => `lane-${branch?.place}${threads ? `-${threads[0].index}` : ""}`;
  const isLit = (lane) => {
    const { threads } = scope();
    if (!threads.size) return isSelected(lane.branch);
    return lane.threads?.some((each) => threads.has(each.index)) ?? threads.has(lane.thread);
  };
  const isFaded = (lane) =>
    scope().selected.size > 0 && !(lane.kind === "process" ? isSelected(lane.branch) : isLit(lane));

  function chooseThreads(lane, { ctrlKey, metaKey, shiftKey }) {
    const numbers = (lanes) => lanes.flatMap((each) => each.threads ?? []).map((it) => it.index);
    const own = new Set(numbers([lane]));
    const others = [...scope().threads].filter((index) => !own.has(index));
    const wasSelected = others.length < scope().threads.size;
    const all = stops();
    const ends = [all.findIndex(isCursor), all.findIndex((each) => each.threads === lane.threads)];
    [cursor, cursorThreads] = [lane.branch, lane.threads];
    if (shiftKey)
      selectThreads(numbers(all.slice(Math.max(Math.min(...ends), 0), Math.max(...ends) + 1)));
    else if (ctrlKey || metaKey) selectThreads(wasSelected ? others : [...others, ...own]);
    else selectThreads(wasSelected && !others.length ? [] : own);
  }

  function chooseLane(lane, event) {
    if (lane.threads) chooseThreads(lane, event);
    else choose(lane.branch, event);
  }

  /** As in a file manager. A closed branch brings its descendants. */
  function choose(branch, { ctrlKey, metaKey, shiftKey }) {
    const own = isOpen(branch) === false ? family(branch) : indexes([branch]);
    const [low, high] = [cursor.place, branch.place].sort((a, b) => a - b);
    const others = [...scope().selected].filter((index) => !own.includes(index));
    const isWhole = isSelected(branch) && !scope().threads.size;
    [cursor, cursorThreads] = [branch, null];
    if (shiftKey)
      select(
        indexes(majors().filter((lane) => lane.branch.place >= low && lane.branch.place <= high)),
      );
    else if (ctrlKey || metaKey) select(isWhole ? others : [...others, ...own]);
    else select(isWhole && !others.length ? [] : own);
  }

  function open(branch, wanted) {
    if (isOpen(branch) !== !wanted) return;
    if (branch === cursor) cursorThreads = null;
    const next = new Set(flipped());
    if (!next.delete(branch.process.index)) next.add(branch.process.index);
    set(
      {
        flipped: [...next]
          .filter((index) => index >= 0)
          .map((index) => index + 1)
          .join(","),
      },
      true,
    );
  }

  function label(lane) {
    const { branch, top, height } = lane;
    const style = {
      top: `${top}px`,
      height: `${height}px`,
      paddingLeft: `${8 + INDENT * Math.min(branch.depth, DEEPEST_INDENT)}px`,
    };
    const faded = isFaded(lane) ? ".faded" : "";
    // A double click rebuilds the element under it, so it is told by its count.
    const onclick = (event) =>
      event.detail === 2 ? select(family(branch)) : choose(branch, event);
    if (lane.threads)
      return h(
        `.lane.thread${faded}${isCursor(lane) ? ".cursor" : ""}`,
        {
          style,
          id: idOf(branch, lane.threads),
          role: "treeitem",
          "aria-level": branch.depth + 2,
          "aria-selected": scope().threads.size > 0 && isLit(lane),
          onclick: (event) => chooseThreads(lane, event),
          onmousemove: (event) => showTip(event, threadTip(model, lane.threads)),
        },
        h("span.twisty"),
        h("span.name", lane.label, h("span.where", lane.detail)),
        figures.map(([title]) => h("span.cell", threadCell(model, title, lane.threads))),
      );
    if (lane.kind !== "process")
      return h(
        `.lane.minor${faded}`,
        { style, onclick },
        h("span.twisty"),
        h("span.name", lane.label),
      );
    const { process } = branch;
    const twist = (event) => {
      event.stopPropagation();
      open(branch, !lane.expanded);
    };
    const below = lane.members.slice(branch.members.length).filter((each) => !each.execs);
    const busiest = below.reduce(
      (best, each) => (model.cpu()[each.index + 1] > model.cpu()[best.index + 1] ? each : best),
      below[0],
    );
    const inside =
      busiest &&
      h("span.inside", busiest.name, below.length > 1 && ` +${number(below.length - 1)}`);
    const roles = {
      id: `lane-${branch.place}`,
      role: "treeitem",
      "aria-level": branch.depth + 1,
      "aria-selected": isLit(lane),
      "aria-expanded": lane.expanded,
    };
    return h(
      `.lane${faded}${isCursor(lane) ? ".cursor" : ""}`,
      {
        style,
        onclick,
        ...roles,
        onmousemove: (event) => showTip(event, processTip(model, branch, -1)),
      },
      h("span.twisty", lane.expanded === undefined ? {} : { onclick: twist }),
      h(
        "span.name",
        h(lane.members.some((each) => each.failed) ? "b.bad" : "b", process.name),
        inside,
        h(
          "span.where",
          process.forked ? `fork, pid ${process.pid}` : (process.arguments ?? process.command),
        ),
      ),
      figures.map(([, show]) => h("span.cell", show(lane.members))),
    );
  }

  function draw(left, right) {
    const [colors, width, here] = [theme(), holder.clientWidth, scope()];
    if (!width) return;
    tracks.style.height = `${layout().height}px`;
    const [top, height] = [scroller.scrollTop, Math.min(scroller.clientHeight, layout().height)];
    const visible = layout().lanes.filter(
      (lane) => lane.top + lane.height > top && lane.top < top + height,
    );
    const context = surface(canvas, width, height);
    const pen = {
      context,
      colors,
      data,
      scope: here,
      width,
      x: (time) => ((time - here.from) / (here.length || 1)) * width,
    };
    context.fillStyle = colors("chosen");
    for (const lane of visible)
      if (isLit(lane)) context.fillRect(0, lane.top - top, width, lane.height);
    context.fillStyle = colors("sunken");
    for (const time of ticks(here.from, here.until, width).times)
      context.fillRect(Math.round(pen.x(time)), 0, 1, height);
    for (const lane of visible) {
      context.globalAlpha = isFaded(lane) ? 0.4 : 1;
      drawLane(pen, lane, lane.top - top);
    }
    context.globalAlpha = 1;
    if (left !== undefined) return drawRange(context, colors, left, right, width, height);
    drawAxis(surface(axis, width, 22), colors, data, here.from, here.until, width);
    fill(
      labels,
      visible.map(label),
      !visible.length && h("p.lane.minor", { style: { height: "26px" } }, `No ${noun} match.`),
    );
    scroller.setAttribute("aria-activedescendant", idOf(cursor, cursorThreads));
  }

  function reveal(lane) {
    if (!lane) return;
    [cursor, cursorThreads] = [lane.branch, lane.threads ?? null];
    scroller.scrollTop = Math.min(
      lane.top,
      Math.max(scroller.scrollTop, lane.top + lane.height - scroller.clientHeight),
    );
    draw();
  }

  function move(by) {
    const lanes = stops();
    reveal(
      lanes[
        Math.min(
          Math.max(lanes.findIndex(isCursor) + by, 0),
          lanes.length - 1,
        )
      ],
    );
  }

  const under = (event, time) =>
    laneAt(event) && eventAt(data, laneAt(event), time, scope().length / holder.clientWidth);
  brush(canvas, scope, () => [scope().from, scope().until], draw, {
    hover(event, time) {
      const row = under(event, time);
      if (row === undefined && laneAt(event)?.threads)
        return showTip(event, threadTip(model, laneAt(event).threads));
      showTip(
        event,
        row === undefined
          ? laneAt(event)?.kind === "process" && processTip(model, laneAt(event).branch, time)
          : eventTip(data, scope(), row),
      );
    },
    click(event, time) {
      const row = under(event, time);
      if (row !== undefined) set({ tab: "events", row: `${row}`, q: "" });
      else if (laneAt(event)) chooseLane(laneAt(event), event);
    },
  });
  const atCursor = () => ({ branch: cursor, threads: cursorThreads });
  onKeys(scroller, {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    PageDown: () => move(9),
    PageUp: () => move(-9),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
    ArrowLeft: () => open(cursor, false),
    ArrowRight: () => open(cursor, true),
    Enter: (event) => (event.shiftKey ? select(family(cursor)) : chooseLane(atCursor(), {})),
    " ": () => chooseLane(atCursor(), { ctrlKey: true }),
  });
  onKeys(search, {
    Enter() {
      const processes = data.processes.filter(processFits(get("find")));
      if (processes.length) select(processes.map((each) => each.index));
      else selectThreads(data.processes.flatMap(foundThreads).map((each) => each.index));
    },
  });
  onKeys(document.documentElement, {
    p: () => scroller.focus(),
    f: () => search.focus(),
    w: () => scope().zoom(0.7),
    s: () => scope().zoom(1 / 0.7),
    a: () => scope().pan(-0.2),
    d: () => scope().pan(0.2),
  });
  scroller.onscroll = () => draw();
  labels.onmouseleave = hideTip;
  // The browser gives it a height when the reader drags its corner.
  new MutationObserver(() => scroller.classList.add("resized")).observe(scroller, {
    attributeFilter: ["style"],
  });
  new ResizeObserver(() => requestAnimationFrame(() => draw())).observe(scroller);
  onTheme(() => draw());

  const headings = h(
    ".lane",
    h("span.twisty"),
    h("span.name", data.subject === "trace" ? "Lane" : "Process"),
    figures.map(([title]) => h("span.cell", title)),
  );
  const hint = h("span.dim.hint", `Drag to select a range of time. Click to select ${sought}.`);
  const element = h(
    "section.card.timeline",
    h(".bar", h("h2", "Timeline"), hint, search),
    charts.element,
    h(".band.headings", headings, holder),
    scroller,
  );
  const update = scoped(
    () => {
      charts.draw();
      draw();
      const chosen = stops().filter(isLit);
      if (!chosen.some((lane) => labels.querySelector(`#${idOf(lane.branch, lane.threads)}`)))
        reveal(chosen[0]);
    },
    "flipped",
    "find",
  );
  return { element, update };
}
