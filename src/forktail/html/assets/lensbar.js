// The controls of focus and hide.

import { fill, h, notes, onKeys } from "./dom.js";
import { exactly, hiddenPatterns, meant, numbered } from "./lens.js";
import { focusPanel } from "./shell.js";
import { KIND } from "./stacks.js";
import { get, set } from "./state.js";

const LENSED_TABS = ["flame", "functions", "heap"];
const UNLENSED_TABS = ["leaks", "growth"];
const HEAP_TABS = ["leaks", "heap", "growth"];

export const NOT_BY_THREAD =
  "The heap is not recorded by thread. These figures are of the selected threads' processes.";

/** A zoom is a path of functions, which the new tree may not have. */
function change(changes) {
  set({ zoom: "", ...changes });
}

function hide(pattern) {
  change({ hide: [...new Set([...hiddenPatterns(), pattern])].join("\n") });
}

function action(text, title, act) {
  const onclick = () => {
    act();
    focusPanel();
  };
  return h("button.toggle", { title, onclick }, text);
}

export function functionActions(stacks, fn) {
  return stacks.kind(fn) !== KIND.program && h(
    ".actions",
    action(
      "Focus",
      "Show only the stacks through this function, rooted there",
      () => change({ focus: exactly(fn) }),
    ),
    action("Hide", "Charge this function to its callers", () => hide(exactly(fn))),
  );
}

export function moduleActions(path) {
  return h(".actions", action("Hide", "Charge this module to its callers", () => hide(path)));
}

/** One for the focus and for each hidden pattern, which undoes it. */
export function lensChips(stacks) {
  const chip = (verb, pattern, changes) => {
    const fn = numbered(stacks, pattern);
    const isUsed = meant(stacks, [pattern], verb === "Hidden").includes(1);
    const onclick = () => change(changes);
    return h(
      "button.chip",
      { onclick, title: `Undo this: ${fn === undefined ? pattern : stacks.name(fn)}` },
      h("span", `${verb}: ${fn === undefined ? pattern : stacks.brief(fn)}`),
      !isUsed && h("span.warning", "(no match)"),
    );
  };
  const patterns = hiddenPatterns();
  const without = (pattern) => patterns.filter((each) => each !== pattern).join("\n");
  return [
    get("focus") && chip("Focus", get("focus"), { focus: "" }),
    patterns.map((pattern) => chip("Hidden", pattern, { hide: without(pattern) })),
  ];
}

function patternBox(label, title, apply) {
  const input = h("input", { placeholder: label, "aria-label": label, title, spellcheck: false });
  const leave = () => {
    input.value = "";
    focusPanel();
  };
  onKeys(input, {
    Enter() {
      if (input.value.trim()) apply(input.value.trim());
      leave();
    },
    Escape: leave,
  });
  return input;
}

/** What goes between the tabs and their panel. `update` takes the name of the tab. */
export function lensBar({ scope }) {
  const focusing = patternBox(
    "Focus on",
    "A function or a glob; Enter applies it (o)",
    (focus) => change({ focus }),
  );
  const hiding = patternBox("Hide", "Functions or modules, as a glob; Enter adds it (h)", hide);
  const boxes = h(".lens", focusing, hiding);
  const remarks = h("div");
  const enter = (input) => () => !boxes.hidden && input.focus();
  onKeys(globalThis.document.documentElement, { o: enter(focusing), h: enter(hiding) });

  function update(tab) {
    boxes.hidden = !LENSED_TABS.includes(tab);
    const isLensed = get("focus") || get("hide");
    const lines = notes(
      isLensed && UNLENSED_TABS.includes(tab) && "Focus and hide do not apply to this tab.",
      scope().threads.size > 0 && HEAP_TABS.includes(tab) && NOT_BY_THREAD,
    );
    fill(remarks, lines);
  }
  return { boxes, remarks, update };
}
