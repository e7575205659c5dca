// The figures that the cards of time lead with, and that the table of functions has too.

import { KIND } from "./stacks.js";

/**
 * By function, its own time and that of the nameless code below it, since an address is no finding.
 * `gained` has the functions for which that is more than their own.
 */
export function withUnnamed(stacks, view) {
  const values = new Float64Array(stacks.functions.name.length);
  const gained = new Set();
  view.add((node, value) => {
    const named = stacks.named(node) || node;
    if (named !== node) gained.add(stacks.functionAt[named]);
    values[stacks.functionAt[named]] += value;
  });
  return { values, gained };
}

/** Every wait ends in the same few system calls, so it is told by who made the call too. */
export function waitsByCaller(stacks, view) {
  const isCaller = (fn, frame) =>
    stacks.kind(fn) === KIND.program ||
    (stacks.kind(fn) <= KIND.own &&
      stacks.frames.suspicion[frame] > 0 &&
      stacks.module(fn) !== "[vdso]" &&
      !stacks.isNameless(fn));
  const found = new Map();
  view.add((node, value) => {
    const [call, caller] = [node, stacks.above(node, isCaller)].map((at) => stacks.functionAt[at]);
    const key = call * stacks.functions.name.length + caller;
    if (!found.has(key)) {
      found.set(key, {
        fn: stacks.kind(caller) === KIND.program ? call : caller,
        value: 0,
        name: stacks.brief(call).replace(/^\[system call (.*)\]$/, "$1"),
        where: call !== caller && `in ${stacks.brief(caller)}`,
      });
    }
    found.get(key).value += value;
  });
  return [...found.values()].sort((a, b) => b.value - a.value);
}
