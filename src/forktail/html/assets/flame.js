// Draws a flame graph, and lets the pointer and the keys move in it.

import { layOut, leadsToMatch } from "./boxes.js";
import { fitText, h, hideTip, inkOn, onKeys, onResize, showTip, surface, theme } from "./dom.js";
import { onTheme } from "./shell.js";
import { get, set } from "./state.js";

const ROW = 19;
const NARROW = 26;
const WIDEST_TAG = 220;

/**
 * `look` gives a box's `label(box)`, `tip(box)` and `color(box, colors)`, and is told by
 * `focus(box)` which one the reader is at.
 */
export function flameGraph(stacks, look) {
  const canvas = h("canvas");
  const sheet = h(".sheet", canvas);
  const element = h(
    ".flame",
    { tabindex: 0, role: "application", "aria-label": "Flame graph" },
    sheet,
  );
  const spoken = h(".spoken", { "aria-live": "polite" });
  const holder = h(".graph", element, spoken);
  const reset = h("button.toggle", { onclick: () => set({ zoom: "" }) }, "Zoom out");
  let zoomed = null;
  let focused = null;
  let rows = [];
  let query = "";
  // By depth, the name that is drawn beside a match that has no room for it.
  let tags = [];

  function draw() {
    if (!zoomed || !element.clientWidth) return;
    const colors = theme();
    tags = [];
    const context = surface(canvas, element.clientWidth, element.clientHeight);
    const found = get("q") && stacks.search(get("q")).functions;
    const first = Math.floor(element.scrollTop / ROW);
    rows.slice(first, first + element.clientHeight / ROW + 2).forEach((row, index) => {
      const y = (first + index) * ROW - element.scrollTop;
      for (const { box, x, width } of row) {
        const fits = found && box && found[box.fn];
        context.globalAlpha = !box || (found && !fits) ? 0.4 : box.depth < zoomed.depth ? 0.5 : 1;
        context.fillStyle = fits
          ? colors("match")
          : box?.parent
            ? look.color(box, colors)
            : colors("marker");
        context.beginPath();
        context.roundRect(x, y, width > 3 ? width - 1 : width - 0.3, ROW - 1, width > 8 ? 2.5 : 0);
        context.fill();
        if (!box) continue;
        context.fillStyle = context.globalAlpha < 1 ? colors("text") : inkOn(context.fillStyle);
        context.globalAlpha = Math.min(context.globalAlpha + 0.3, 1);
        if (width > NARROW) fitText(context, look.label(box), x + 5, y + ROW / 2, width - 9);
        if (box !== focused || !box.parent) continue;
        context.strokeStyle = colors("text");
        context.lineWidth = 1.5;
        context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 1), ROW - 2.5);
      }
      if (found) drawTag(context, colors, row, found, first + index, y);
    });
  }

  /** Only for a row's outermost matches, and none if one of them can be read as it is. */
  function drawTag(context, colors, row, found, depth, y) {
    const matches = row.filter(({ box }) => box && found[box.fn]);
    const match = matches.find(({ box }) => !found[box.parent?.fn]);
    if (!match || matches.some(({ width }) => width > NARROW)) return;
    const text = look.label(match.box);
    const width = Math.min(context.measureText(text).width, WIDEST_TAG) + 11;
    const x = match.x > width + 2 ? match.x - width - 2 : match.x + match.width + 2;
    tags[depth] = { box: match.box, x, width };
    context.globalAlpha = 1;
    context.fillStyle = colors("match");
    context.beginPath();
    context.roundRect(x, y, width, ROW - 1, ROW / 2);
    context.fill();
    context.fillStyle = inkOn(context.fillStyle);
    fitText(context, text, x + 5, y + ROW / 2, Math.max(width - 10, 20));
  }

  function arrange() {
    if (!zoomed) return;
    const isSought = query && leadsToMatch(zoomed.graph, query);
    rows = zoomed.value ? layOut(zoomed, element.clientWidth, isSought) : [];
    holder.style.setProperty("--rows", `${rows.length * ROW}px`);
    draw();
  }

  function focus(box) {
    if (!box) return;
    focused = box;
    const top = box.depth * ROW;
    element.scrollTop = Math.min(
      top,
      Math.max(element.scrollTop, top + 3 * ROW - element.clientHeight),
    );
    spoken.textContent = look.label(box);
    look.focus(box);
    draw();
  }

  function boxAt(event) {
    const depth = Math.floor((event.offsetY + element.scrollTop) / ROW);
    const row = [...(rows[depth] ?? []), ...(tags[depth] ? [tags[depth]] : [])];
    return row.findLast(({ x, width }) => event.offsetX >= x && event.offsetX < x + width)?.box;
  }

  function step(by) {
    const placed = rows[focused.depth]?.toSorted((a, b) => a.x - b.x) ?? [];
    const row = placed.map((each) => each.box).filter(Boolean);
    focus(row[row.indexOf(focused) + by]);
  }

  const zoom = (box) => box && set({ zoom: box.path.join(".") });
  canvas.onclick = (event) => zoom(boxAt(event));
  canvas.onmousemove = (event) => {
    const box = boxAt(event);
    canvas.style.cursor = box ? "pointer" : "";
    showTip(event, box && look.tip(box));
  };
  canvas.onmouseleave = hideTip;
  element.onscroll = draw;
  onKeys(element, {
    ArrowUp: () => focus(focused.parent),
    ArrowDown: () =>
      focus(rows[focused.depth + 1]?.find(({ box }) => box?.parent === focused)?.box),
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    Enter: () => zoom(focused),
  });
  onResize(element, arrange);
  onTheme(draw);

  /** Scrolls to the outermost, unless one is in sight. */
  function revealMatch() {
    const found = stacks.search(query).functions;
    const tops = rows.flatMap((row, depth) =>
      row.some(({ box }) => box && found[box.fn]) ? [depth * ROW] : [],
    );
    const [first, last] = [element.scrollTop, element.scrollTop + element.clientHeight - ROW];
    if (!tops.length || tops.some((top) => top >= first && top <= last)) return;
    element.scrollTop = tops[0] - element.clientHeight / 2;
    draw();
  }

  function show(root) {
    const wanted = root.follow(get("zoom") ? get("zoom").split(".").map(Number) : []);
    reset.hidden = !wanted.parent;
    if (wanted === zoomed && query === get("q")) return draw();
    const hasMoved = wanted !== zoomed;
    [zoomed, query] = [wanted, get("q")];
    arrange();
    if (hasMoved) focus(zoomed);
    if (query) revealMatch();
  }
  return { element: holder, reset, show };
}
