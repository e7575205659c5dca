// A flame graph's boxes. Each merges the nodes of one function, and is divided only when it is
// wide enough to be seen, so the cost follows the screen and not the number of stacks.

import { KIND } from "./stacks.js";

const LEAST_MATCH = 4;

class Box {
  constructor(graph, parent, fn) {
    this.graph = graph;
    this.parent = parent;
    this.fn = fn;
    this.depth = parent ? parent.depth + 1 : 0;
    this.value = 0;
    this.nodes = [];
    // For each node, where its value is found: at itself, or if inverted, at its stack's tip.
    this.sources = graph.inverted ? [] : this.nodes;
    this.divided = null;
  }

  /** Its value by any measure, which is `{own, total}` for each node. */
  sum(measure) {
    if (!this.parent) return measure.total[0];
    const values = this.graph.inverted ? measure.own : measure.total;
    return this.sources.reduce((sum, node) => sum + values[node], 0);
  }

  /** The part of that which is spent in the function itself. */
  own(measure) {
    if (this.graph.inverted) return this.depth === 1 ? this.sum(measure) : 0;
    return this.nodes.reduce((sum, node) => sum + measure.own[node], 0);
  }

  /** The widest first. */
  get children() {
    if (this.divided) return this.divided;
    const { stacks, measure, inverted } = this.graph;
    const { parent, firstChild, nextSibling, functionAt } = stacks;
    const values = inverted ? measure.own : measure.total;
    const found = new Map();
    const add = (node, source) => {
      let child = found.get(functionAt[node]);
      if (!child)
        found.set(functionAt[node], (child = new Box(this.graph, this, functionAt[node])));
      child.value += values[source];
      child.nodes.push(node);
      if (inverted) child.sources.push(source);
    };
    if (!inverted) {
      for (const node of this.nodes) {
        for (let child = firstChild[node]; child; child = nextSibling[child])
          if (values[child]) add(child, child);
      }
    } else if (this.parent) {
      this.nodes.forEach(
        (node, i) => this.graph.shows(parent[node]) && add(parent[node], this.sources[i]),
      );
    } else {
      for (let node = 1; node < stacks.size; node++) if (values[node]) add(node, node);
    }
    return (this.divided = [...found.values()].sort((a, b) => b.value - a.value));
  }

  get path() {
    const functions = [];
    for (let box = this; box.parent; box = box.parent) functions.push(box.fn);
    return functions.reverse();
  }

  /** As far along a path of functions as there are boxes. */
  follow(path) {
    let box = this;
    for (const fn of path) {
      const child = box.children.find((each) => each.fn === fn);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/** With `merged`, the programs that stacks hang from are left out. */
export function rootBox(stacks, measure, inverted, merged) {
  const shows = (node) =>
    node && !(merged && stacks.kind(stacks.functionAt[node]) === KIND.program);
  const root = new Box({ stacks, measure, inverted, shows }, null, -1);
  root.value = measure.total[0];
  if (!merged) root.nodes.push(0);
  else
    for (let node = stacks.firstChild[0]; node; node = stacks.nextSibling[node])
      root.nodes.push(node);
  return root;
}

/** A test of whether a box, or one beneath it, fits a query. */
export function leadsToMatch({ stacks, measure, inverted }, query) {
  const { functions, nodes } = stacks.search(query);
  if (inverted) return (box) => box.nodes.some((node) => nodes[node]);
  const { parent, functionAt } = stacks;
  const reaches = new Uint8Array(stacks.size);
  for (let node = stacks.size - 1; node > 0; node--) {
    if (measure.total[node] && (reaches[node] || functions[functionAt[node]]))
      reaches[node] = reaches[parent[node]] = 1;
  }
  return (box) => box.nodes.some((node) => reaches[node]);
}

/**
 * Rows of `{box, x, width}`, with `zoomed` and its callers at the full width. A box that `isSought`
 * is widened until it can be seen, and lies over its neighbours at the end of its row.
 */
export function layOut(zoomed, width, isSought) {
  const rows = [];
  for (let box = zoomed; box; box = box.parent) rows[box.depth] = [{ box, x: 0, width }];
  const scale = width / zoomed.value;
  for (let above = rows.at(-1); ;) {
    const row = [];
    const widened = [];
    for (const placed of above.toSorted((a, b) => a.x - b.x)) {
      let x = placed.x;
      // What is too narrow to draw is one sliver, so that it does not pass for its caller's own.
      let rest = 0;
      for (const box of placed.box?.children ?? []) {
        const wide = box.value * scale;
        const left = Math.min(x + rest, width - LEAST_MATCH);
        const hasRoom = !widened.length || left >= widened.at(-1).x + LEAST_MATCH;
        if (isSought && wide < LEAST_MATCH && hasRoom && isSought(box))
          widened.push({ box, x: left, width: LEAST_MATCH });
        else if (wide >= 1) row.push({ box, x, width: wide });
        if (wide < 1) rest += wide;
        else x += wide;
      }
      if (rest >= 1) row.push({ box: null, x, width: rest });
    }
    row.push(...widened);
    if (!row.length) return rows;
    rows.push((above = row));
  }
}
