// Draws a flame graph, and lets the pointer and the keys move in it.

import { layOut } from "./boxes.js";
import { fitText, h, hideTip, inkOn, onKeys, onResize, showTip, surface, theme } from "./dom.js";
import { onTheme } from "./shell.js";
import { get, set } from "./state.js";

const ROW = 19;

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

  function draw() {
    if (!zoomed || !element.clientWidth) return;
    const colors = theme();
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
        if (width > 26) fitText(context, look.label(box), x + 5, y + ROW / 2, width - 9);
        if (box !== focused || !box.parent) continue;
        context.strokeStyle = colors("text");
        context.lineWidth = 1.5;
        context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 1), ROW - 2.5);
      }
    });
  }

  function arrange() {
    if (!zoomed) return;
    rows = zoomed.value ? layOut(zoomed, element.clientWidth) : [];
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
    const row = rows[Math.floor((event.offsetY + element.scrollTop) / ROW)];
    return row?.find(({ x, width }) => event.offsetX >= x && event.offsetX < x + width)?.box;
  }

  function step(by) {
    const row = rows[focused.depth]?.map((each) => each.box).filter(Boolean) ?? [];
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

  function show(root) {
    const wanted = root.follow(get("zoom") ? get("zoom").split(".").map(Number) : []);
    reset.hidden = !wanted.parent;
    if (wanted === zoomed) return draw();
    zoomed = wanted;
    arrange();
    focus(zoomed);
  }
  return { element: holder, reset, show };
}
