// What is within one line to fix: the callers that reach it, and the blocks that hang off its own.

import { frameLabel, stackDetails, stackLabel, stackList } from "./details.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { KIND } from "./stacks.js";
import { get } from "./state.js";

const MOST_LISTED = 50;
const MOST_IN_A_LABEL = 6;
const ENDED = -1;

const knownRoots = new WeakMap();

/** `above` has each indirect row's lost rows, and `below` is the reverse. -1 is a suppressed one. */
function rootsOf(leaks) {
  if (!knownRoots.has(leaks)) {
    const [above, below] = [new Map(), new Map()];
    const add = (map, key, value) => (map.get(key) ?? map.set(key, []).get(key)).push(value);
    leaks.roots.row.forEach((row, pair) => {
      add(above, row, leaks.roots.root[pair]);
      add(below, leaks.roots.root[pair], row);
    });
    knownRoots.set(leaks, { above, below });
  }
  return knownRoots.get(leaks);
}

/** The lost row that a row counts towards, if it hangs off just one stack, and otherwise itself. */
function causeOf(leaks, row) {
  const roots = rootsOf(leaks).above.get(row);
  const isSame = (root) =>
    leaks.group[root] === leaks.group[row] && leaks.node[root] === leaks.node[roots[0]];
  return roots?.every(isSame) ? roots[0] : row;
}

/** Items with the same key, and their bytes. The largest come first. */
function gathered(leaks, items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, { key, items: [], bytes: 0, blocks: 0 });
    const group = groups.get(key);
    group.items.push(item);
    group.bytes += leaks.bytes[item.row];
    group.blocks += leaks.blocks[item.row];
  }
  return [...groups.values()].sort((a, b) => b.bytes - a.bytes);
}

/**
 * Goes outwards from each item's node, `at`, until the functions differ. `shared` counts the frames
 * before that. There are no `branches` if they never do.
 */
function parting({ data, stacks }, start) {
  const isEnd = (node) => !node || stacks.kind(stacks.functionAt[node]) === KIND.program;
  const keyOf = ({ at }) => (isEnd(at) ? ENDED : stacks.functionAt[at]);
  const items = start.map((item) => ({ ...item }));
  for (let shared = 1; items.length > 1; shared++) {
    for (const item of items) item.at = stacks.parent[item.at];
    const first = keyOf(items[0]);
    if (items.some((item) => keyOf(item) !== first)) {
      return { shared, branches: gathered(data.leaks, items, keyOf) };
    }
    if (first === ENDED) break;
  }
  return { shared: Infinity, branches: [] };
}

/** Of a group from `leaksIn`. */
export function callersOf(model, group) {
  const { data: { leaks }, stacks } = model;
  const item = (row) => ({ row, at: stacks.blamed(leaks.node[causeOf(leaks, row)]) });
  return (group.callers ??= parting(model, group.rows.map(item)));
}

export function callerName(stacks, { key }) {
  return key === ENDED ? "[unknown]" : stacks.brief(key);
}

function isSought({ data, stacks }, { items }) {
  const found = get("q") && stacks.search(get("q")).nodes;
  return Boolean(found) && items.some(({ row }) => found[data.leaks.node[row]] === 1);
}

/** What a search has found comes first, so that it is in sight however small. */
function soughtFirst(model, groups) {
  const sought = new Set(groups.filter((each) => isSought(model, each)));
  return [...sought, ...groups.filter((each) => !sought.has(each))];
}

/** Each can be unfolded, and is filled only then. */
function folds(model, title, groups, label, content) {
  const write = model.views.leaks.write;
  const isNarrowed = !groups.every((each) => isSought(model, each));
  const fold = (group) => {
    const body = h("div");
    const summary = h("summary", h("span", label(group)), h("b", write(group.bytes)));
    const unfold = () => body.firstChild || fill(body, content(group));
    const element = h("details.fold", { ontoggle: unfold }, summary, body);
    summary.title = counted(group.blocks, "block");
    element.open = isNarrowed && isSought(model, group);
    if (element.open) unfold();
    return element;
  };
  const ordered = soughtFirst(model, groups);
  const rest = ordered.slice(MOST_LISTED);
  const restBytes = rest.reduce((sum, each) => sum + each.bytes, 0);
  return groups.length > 0 && h(
    "section",
    { "aria-label": title },
    h("h4", title),
    ordered.slice(0, MOST_LISTED).map(fold),
    rest.length > 0 && h("p.dim", `and ${rest.length} more, with ${write(restBytes)}`),
  );
}

function callerFolds(model, branches) {
  const { stacks } = model;
  const names = branches.map((each) => callerName(stacks, each));
  const label = (branch) => {
    const name = callerName(stacks, branch);
    if (branch.key === ENDED) return name;
    const isAmbiguous = names.indexOf(name) !== names.lastIndexOf(name);
    return [
      frameLabel(stacks, stacks.frame[branch.items[0].at]),
      isAmbiguous && h("span.where", stacks.module(branch.key)),
    ];
  };
  return folds(model, "Called from", branches, label, ({ key, items }) => {
    if (key === ENDED) return h("p.dim", "The stack ends here.");
    const further = parting(model, items);
    const frames = stacks.path(items[0].at).slice(0, further.shared);
    return [stackList(model, frames, 0, "leak"), callerFolds(model, further.branches)];
  });
}

/** Rows by the line that allocated them. */
function lineFolds(model, title, rows) {
  const { data: { leaks }, stacks } = model;
  const items = [...new Set(rows)].filter((row) => row >= 0).map((row) => ({ row }));
  const lines = gathered(leaks, items, ({ row }) => stacks.frame[stacks.blamed(leaks.node[row])]);
  const nodeOf = (line) => leaks.node[line.items[0].row];
  const label = (line) => stackLabel(stacks, nodeOf(line));
  return folds(model, title, lines, label, (line) => stackDetails(model, nodeOf(line), "leak"));
}

/** For `stackPanel`: how a row of `leaksIn` is searched, labelled and explained. */
export function leakLines(model) {
  const { data: { leaks }, stacks, views } = model;
  return {
    fits: (group, nodes) => group.rows.some((row) => nodes[leaks.node[row]]),
    label(group) {
      const { branches } = callersOf(model, group);
      if (!branches.length) return stackLabel(stacks, group.node, 4);
      const listed = soughtFirst(model, branches)
        .slice(0, MOST_IN_A_LABEL)
        .map((each) => `${callerName(stacks, each)} (${views.leaks.write(each.bytes)})`);
      if (branches.length > MOST_IN_A_LABEL) listed.push("…");
      return [stackLabel(stacks, group.node), h("span.where", `< ${listed.join(", ")}`)];
    },
    details(group) {
      const { above, below } = rootsOf(leaks);
      const { shared, branches } = callersOf(model, group);
      const isOwn = (row) => causeOf(leaks, row) !== row;
      const held = group.rows.flatMap((row) => below.get(row) ?? []);
      const holders = group.rows.filter((row) => !isOwn(row)).flatMap((row) =>
        above.get(row) ?? []
      );
      return [
        stackDetails(model, group.node, "leak", shared),
        callerFolds(model, branches),
        lineFolds(model, "Indirectly lost with it", held.filter(isOwn)),
        lineFolds(
          model,
          "Held with other leaks, in a row of its own",
          held.filter((row) => !isOwn(row)),
        ),
        lineFolds(model, "Held by", holders),
      ];
    },
  };
}
