// Time along a canvas: its ticks, and choosing a range with the pointer.

import { hideTip } from "./dom.js";
import { moment, number } from "./format.js";

const DRAG = 4;

export function ticks(from, until, width) {
  const rough = Math.max(((until - from) * 100) / width, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const times = [];
  for (let tick = Math.ceil(from / step); tick * step <= until && times.length < 99; tick++)
    times.push(tick * step);
  return { step, times };
}

export function drawAxis(context, colors, data, from, until, width) {
  const { step, times } = ticks(from, until, width);
  for (const time of times) {
    const x = Math.round(((time - from) / (until - from || 1)) * width);
    const label = data.clockless ? `#${number(time)}` : time ? moment(time, step, until) : "0";
    context.fillStyle = colors("line");
    context.fillRect(x, 4, 1, 18);
    context.fillStyle = colors("dim");
    if (x + 5 + context.measureText(label).width < width) context.fillText(label, x + 5, 12);
  }
}

/** Dims all that is not between two places. */
export function drawRange(context, colors, left, right, width, height, top = 0) {
  context.fillStyle = colors("shade");
  context.fillRect(0, top, left, height);
  context.fillRect(right, top, width - right, height);
  context.fillStyle = colors("accent");
  for (const x of [left, right])
    context.fillRect(Math.min(Math.max(x - 0.75, 0), width - 1.5), 0, 1.5, height);
}

/**
 * A drag chooses a range, and Ctrl with the wheel zooms. `shown()` gives the times at the canvas's
 * edges, and `redraw(left, right)` draws a drag.
 */
export function brush(canvas, scope, shown, redraw, { click, hover }) {
  const place = (event) =>
    Math.min(Math.max(event.clientX - canvas.getBoundingClientRect().left, 0), canvas.clientWidth);
  const timeAt = (x) => shown()[0] + ((shown()[1] - shown()[0]) * x) / canvas.clientWidth;
  const edges = (event) => [anchor, place(event)].sort((a, b) => a - b);
  let anchor = null;
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    anchor = place(event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (anchor === null) return hover?.(event, timeAt(place(event)));
    hideTip();
    if (Math.abs(place(event) - anchor) >= DRAG) redraw(...edges(event));
  };
  canvas.onpointerup = (event) => {
    if (anchor === null) return;
    const [left, right] = edges(event);
    anchor = null;
    if (right - left >= DRAG) scope().setRange(timeAt(left), timeAt(right));
    else click?.(event, timeAt(left));
    redraw();
  };
  canvas.onpointercancel = () => {
    anchor = null;
    redraw();
  };
  canvas.onpointerleave = hideTip;
  const wheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms)
      scope().zoom(
        Math.exp(Math.min(Math.max(event.deltaY / 100, -0.3), 0.3)),
        timeAt(place(event)),
      );
    else scope().pan(event.deltaX / canvas.clientWidth);
  };
  canvas.addEventListener("wheel", wheel, { passive: false });
}
