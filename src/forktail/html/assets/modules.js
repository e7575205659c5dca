// A view divided by module. What is in none, such as unsampled time, has a row of its own.

import { shares } from "./details.js";
import { facts, h } from "./dom.js";
import { baseName, percent } from "./format.js";
import { moduleActions } from "./lensbar.js";
import { KIND } from "./stacks.js";

const MOST_FUNCTIONS = 20;

/** Each has a `key`, a `name`, a `path`, its `own` and `total`, and its `functions`. */
export function modulesOf(stacks, view) {
  const keyOf = Int32Array.from(
    stacks.functions.module,
    (module, fn) => module || stacks.modules.length + fn,
  );
  const { total } = view.measure();
  const totals = stacks.totalBy(
    total,
    stacks.functionAt.map((fn) => keyOf[fn]),
    stacks.modules.length + keyOf.length,
  );
  const own = view.summary().byFunction;
  const found = new Map();
  keyOf.forEach((key, fn) => {
    if (!totals[key] || (stacks.kind(fn) === KIND.program && !own[fn])) return;
    if (!found.has(key)) {
      const path = stacks.modules[key] ?? "";
      const name = path ? baseName(path) : stacks.name(fn);
      found.set(key, { key, name, path, own: 0, total: totals[key], functions: [] });
    }
    found.get(key).own += own[fn];
    found.get(key).functions.push(fn);
  });
  return [...found.values()];
}

export function moduleDetails(stacks, view, module) {
  const { byFunction, whole } = view.summary();
  const amount = (value) => (value ? `${view.write(value)} (${percent(value, whole)})` : "-");
  const largest = module.functions
    .filter((fn) => byFunction[fn])
    .sort((a, b) => byFunction[b] - byFunction[a])
    .slice(0, MOST_FUNCTIONS)
    .map((fn) => [stacks.brief(fn), byFunction[fn]]);
  return [
    h("h3", module.name),
    facts(
      ["Total", amount(module.total)],
      ["Own", amount(module.own)],
      module.path && ["Path", module.path],
    ),
    module.path && [moduleActions(module.path), shares("Functions", largest, whole, view.tint)],
  ];
}
