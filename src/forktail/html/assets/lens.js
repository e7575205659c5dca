// Focus and hide. They relink the tree of stacks, and keep the numbers of its nodes.

import { baseName } from "./format.js";
import { KIND } from "./stacks.js";
import { depending, get, watch } from "./state.js";

const LEFT_OUT = -1;
const NUMBERED = /^#(\d+)$/;

/** A pattern for one function alone, even if another has its name. */
export function exactly(fn) {
  return `#${fn}`;
}

/** The function of a pattern from `exactly`; undefined for a glob. */
export function numbered(stacks, pattern) {
  const fn = Number(NUMBERED.exec(pattern)?.[1]);
  return fn < stacks.functions.name.length ? fn : undefined;
}

/** One to a line, since a C++ name may hold any other separator. */
export function hiddenPatterns() {
  return get("hide").split("\n").filter(Boolean);
}

function globSource(part) {
  if (part[0] === "*") return ".*";
  if (part === "?") return ".";
  if (part.length === 1) return part.replace(/[$()+.[\\\]^{|}]/, "\\$&");
  const members = part.slice(1, -1).replace(/[[\\\]^]/g, "\\$&");
  return `[${members.replace(/^!/, "^")}]`;
}

/** A text always fits itself, so that `operator[]` and `[kernel]` need no quoting. */
function glob(pattern) {
  const source = pattern.replace(/\*+|\[!?[^][^\]]*\]|[^]/g, globSource);
  try {
    const whole = new RegExp(`^${source}$`);
    return (text) => text === pattern || whole.test(text);
  } catch {
    return (text) => text === pattern; // it has a range that runs backwards
  }
}

/** For each function, whether one of the patterns means it. */
export function meant(stacks, patterns, withModules) {
  const { name, module } = stacks.functions;
  const found = new Uint8Array(name.length);
  for (const pattern of patterns) {
    const one = numbered(stacks, pattern);
    if (one !== undefined) {
      found[one] = stacks.kind(one) !== KIND.program;
      continue;
    }
    const fits = glob(pattern);
    const modules = stacks.modules.map(
      (path) => withModules && path && (fits(path) || fits(baseName(path))),
    );
    for (let fn = 0; fn < name.length; fn++) {
      if (stacks.kind(fn) >= KIND.marker) continue;
      if (modules[module[fn]] || fits(name[fn]) || fits(stacks.brief(fn))) found[fn] = 1;
    }
  }
  return found;
}

/** `homes` has the node that each one's value now goes to. Stacks that become equal share it. */
function relink({ size, parent: callerOf, frame, functionAt, functions }, focused, hidden) {
  const [homes, parent, firstChild, nextSibling] = Array.from(
    { length: 4 },
    () => new Int32Array(size),
  );
  const isInside = new Uint8Array(size);
  // A Map of two million pairs would take seconds.
  const bits = 33 - Math.clz32(size);
  const slots = new Int32Array(2 ** bits);

  function place(node, above) {
    let slot = Math.imul(Math.imul(above, 0x85ebca6b) ^ frame[node], 0x9e3779b1) >>> (32 - bits);
    for (; slots[slot]; slot = (slot + 1) % slots.length) {
      const other = slots[slot];
      if (parent[other] === above && frame[other] === frame[node]) return other;
    }
    parent[node] = above;
    nextSibling[node] = firstChild[above];
    firstChild[above] = slots[slot] = node;
    return node;
  }

  for (let node = 1; node < size; node++) {
    const fn = functionAt[node];
    const wasInside = !focused || isInside[callerOf[node]];
    isInside[node] = wasInside || focused[fn];
    const stays = wasInside ? !hidden[fn] : focused[fn] || functions.kind[fn] === KIND.program;
    homes[node] = stays ? place(node, homes[callerOf[node]]) : homes[callerOf[node]];
  }
  if (focused) isInside.forEach((is, node) => is || (homes[node] = LEFT_OUT));
  return { homes, parent, firstChild, nextSibling };
}

/** The same stacks, as the focus and the hidden functions in the URL leave them. */
export function throughLens(whole) {
  const stacks = Object.create(whole);
  const { parent, firstChild, nextSibling } = whole;
  const refresh = () => {
    const [focus, hide] = [get("focus"), hiddenPatterns()];
    const links = focus || hide.length
      ? relink(whole, focus && meant(whole, [focus], false), meant(whole, hide, true))
      : { homes: null, parent, firstChild, nextSibling };
    Object.assign(stacks, links, { found: null });
  };
  watch(depending(["focus", "hide"], refresh));
  return stacks;
}
