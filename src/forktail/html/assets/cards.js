// A card has one figure, and lines that each lead to a view of the page.

import { h } from "./dom.js";
import { focusPanel } from "./shell.js";
import { set } from "./state.js";

export const LEADS = 3;

function go(changes) {
  set({ q: "", zoom: "", sort: "", row: "", by: "", ...changes });
  // A line that names no tab selects a lane.
  if (!("tab" in changes)) return document.querySelector(".lanes").focus();
  focusPanel();
  document.querySelector(".tabs").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

export function lead(label, figure, share, changes, tint = "") {
  const bar = h("i", { style: { width: `${100 * share}%` } });
  const text = h("span", label);
  text.title = [...text.childNodes].map((each) => each.textContent).join(" ");
  const attributes = { onclick: () => go(changes) };
  return h(`button.lead${tint && `.${tint}`}`, attributes, bar, text, h("b", figure));
}

/** A `caveat` is a few words, and a sentence that explains them. */
export function card(title, tint, { figure, mood = "", detail, text, leads, caveat }) {
  return h(
    `section.card.finding.${tint}`,
    { "aria-label": title },
    h("h2", h("span.swatch"), title, caveat && h("span.caveat", { title: caveat[1] }, caveat[0])),
    h(`p.figure${mood && `.${mood}`}`, figure),
    detail && h("p.detail", { title: detail }, detail),
    text && h("p.dim", text),
    h(".leads", leads),
  );
}
