// What every page has: the header, the theme, tabs, the search box and the list of keys.

import { fill, h, hideTip, onKeys } from "./dom.js";
import { load } from "./payload.js";
import { get, oneOf, set, watch } from "./state.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const redrawers = [];

const COMMON_KEYS = [
  ["1 to 9", "Choose a tab"],
  ["/", "Search; write /pattern/ for a regular expression"],
  ["i", "Invert the flame graph"],
  ["Arrows", "Move in a flame graph or a table"],
  ["Enter", "Zoom into a function, or open a row"],
  ["Esc", "Undo the search, the zoom, the focus, what is hidden, and then the selection"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

function isDark() {
  return get("theme") ? get("theme") === "dark" : prefersDark.matches;
}

function applyTheme() {
  const wanted = isDark() ? "dark" : "light";
  if (document.documentElement.dataset.theme === wanted) return;
  document.documentElement.dataset.theme = wanted;
  redrawers.forEach((redraw) => redraw());
}

export function onTheme(redraw) {
  redrawers.push(redraw);
}

/** `keys` are the page's own, as pairs of key and meaning. */
export function header(title, facts, keys, ...extras) {
  const list = h(
    "dl.keys",
    [...COMMON_KEYS, ...keys].map(([key, text]) => [h("dt", h("kbd", key)), h("dd", text)]),
  );
  const help = h(
    "dialog",
    { "aria-label": "Keys", onclick: () => help.close() },
    h("h2", "Keys"),
    list,
  );
  const flip = () => set({ theme: isDark() ? "light" : "dark" });
  onKeys(document.documentElement, { t: flip, "?": () => help.showModal() });
  return h(
    "header",
    h("img", { src: document.querySelector("link[rel=icon]").href, alt: "forktail" }),
    h(".heading", h("h1", { title }, title), h("p", facts.join("  ·  "))),
    extras,
    h(
      "button.round",
      { onclick: flip, "aria-label": "Light or dark", title: "Light or dark (t)" },
      h("span.contrast"),
    ),
    h(
      "button.round",
      { onclick: () => help.showModal(), "aria-label": "Keys", title: "Keys (?)" },
      "?",
    ),
    help,
  );
}

/** Esc clears the first of these groups of names that has a value. */
export function onEscape(...groups) {
  onKeys(document.documentElement, {
    Escape() {
      const group = groups.find((names) => names.some(get));
      if (group) set(Object.fromEntries(group.map((name) => [name, ""])));
    },
  });
}

export function searchBox(name, label) {
  const input = h("input", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    spellcheck: false,
  });
  input.oninput = () => set({ [name]: input.value }, true);
  onKeys(input, {
    Escape() {
      set({ [name]: "" });
      input.blur();
    },
  });
  watch(() => {
    if (input.value !== get(name)) input.value = get(name);
  });
  return input;
}

/** Gives the keys to the graph or the main table of the tab that is shown. */
export function focusPanel() {
  const panel = document.querySelector("[role=tabpanel]");
  const parts = [...panel.querySelectorAll(".flame, .table:not(.brief)")];
  (parts.find((each) => each.offsetParent) ?? panel).focus({ preventScroll: true });
}

/**
 * `panels` maps names to `{title, make}`, and `make` gives `{element, update}` when first shown.
 * `extra` may have `boxes` for the bar, `remarks` for beneath it, and `update(name)`.
 */
export function tabs(panels, extra) {
  const names = Object.keys(panels);
  const choose = (name) => set({ tab: name === names[0] ? "" : name, sort: "", row: "" });
  const buttons = names.map((name) =>
    h("button", { role: "tab", onclick: () => choose(name) }, panels[name].title),
  );
  const search = searchBox("q", "Search");
  const body = h("div", { role: "tabpanel", tabindex: -1 });
  const made = {};
  const enter = (name) => {
    choose(name);
    focusPanel();
  };
  const keys = Object.fromEntries(names.map((name, index) => [index + 1, () => enter(name)]));
  onKeys(document.documentElement, { ...keys, "/": () => search.focus() });

  function update() {
    const name = oneOf("tab", panels);
    buttons.forEach((button, index) => button.setAttribute("aria-selected", names[index] === name));
    const panel = (made[name] ??= panels[name].make());
    const hadFocus = body.contains(document.activeElement);
    if (body.firstChild !== panel.element) fill(body, panel.element);
    extra?.update(name);
    panel.update();
    if (hadFocus && !body.contains(document.activeElement)) focusPanel();
  }
  return {
    element: h(
      "section.card.tabs",
      h(".bar", h("nav", { role: "tablist" }, buttons), extra?.boxes, search),
      extra?.remarks,
      body,
    ),
    update,
  };
}

/** `build` fills the body from the data, and gives the function that brings it up to date. */
export async function start(build) {
  watch(applyTheme);
  watch(hideTip);
  prefersDark.onchange = applyTheme;
  const status = h("p.blank", "Loading…");
  document.body.append(status);
  let data;
  try {
    data = await load();
  } catch (error) {
    const causes = "The file may be cut short, or the browser older than 2023";
    fill(status, `This page's data cannot be read (${error.message}). ${causes}.`);
    return;
  }
  status.remove();
  watch(build(data));
  document.body.dataset.ready = "";
}
