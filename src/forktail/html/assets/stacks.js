// The tree of all stacks. A node is a frame below its caller's node, and comes after that.

import { baseName, matcher } from "./format.js";

export const KIND = { library: 0, own: 1, kernel: 2, marker: 3, program: 4 };

const NAMELESS = /\+0x[0-9a-f]+$/;
const DEEPEST_BLAME = 64;

export class Stacks {
  constructor(data) {
    Object.assign(this, {
      frames: data.frames,
      functions: data.functions,
      files: data.files,
      modules: data.modules,
    });
    const parent = (this.parent = data.tree.parent);
    const frame = (this.frame = data.tree.frame);
    const size = (this.size = parent.length);
    const functionAt = (this.functionAt = new Int32Array(size));
    const firstChild = (this.firstChild = new Int32Array(size));
    const nextSibling = (this.nextSibling = new Int32Array(size));
    const functionOf = data.frames.function;
    for (let node = size - 1; node > 0; node--) {
      functionAt[node] = functionOf[frame[node]];
      nextSibling[node] = firstChild[parent[node]];
      firstChild[parent[node]] = node;
    }
  }

  /** The node that has a node's value, after focus and hide; -1 if they leave it out. */
  home(node) {
    return this.homes ? this.homes[node] : node;
  }

  name(fn) {
    return this.functions.name[fn];
  }

  brief(fn) {
    return this.functions.brief[fn] || this.functions.name[fn];
  }

  kind(fn) {
    return this.functions.kind[fn];
  }

  /** Whether it is code from a stripped binary, called after its module and address. */
  isNameless(fn) {
    this.nameless ??= Uint8Array.from(this.functions.name, (name) => NAMELESS.test(name));
    return this.nameless[fn] === 1;
  }

  /** The first of a node and its callers that passes a test; 0 if none does. */
  above(node, test) {
    while (node && !test(this.functionAt[node], this.frame[node])) node = this.parent[node];
    return node;
  }

  /** The nearest function with a name of its own, which for most is itself; 0 if there is none. */
  named(node) {
    const found = this.above(node, (fn) => !this.isNameless(fn));
    const fn = this.functionAt[found];
    const isRuntime = found !== node && !this.frames.suspicion[this.frame[found]];
    return found && this.kind(fn) < KIND.marker && !isRuntime ? found : 0;
  }

  module(fn) {
    return baseName(this.modules[this.functions.module[fn]]);
  }

  /** A frame's file and line, or else its module. */
  place(frame, brief = false) {
    const file = this.files[this.frames.file[frame]];
    if (!file) return this.module(this.frames.function[frame]);
    return `${brief ? baseName(file) : file}:${this.frames.line[frame]}`;
  }

  /** The frames of the stack that ends at a node, innermost first, less the program. */
  path(node) {
    const frames = [];
    for (; node && this.kind(this.functionAt[node]) !== KIND.program; node = this.parent[node]) {
      frames.push(this.frame[node]);
    }
    return frames;
  }

  /** In the stack that ends at a node, the one whose frame a user would fix. */
  blamed(node) {
    const rank = (at) => this.frames.suspicion[this.frame[at]];
    let culprit = node;
    for (let depth = 0; node && depth < DEEPEST_BLAME; depth++, node = this.parent[node]) {
      if (this.kind(this.functionAt[node]) === KIND.program) break;
      if (rank(node) > rank(culprit)) culprit = node;
    }
    return culprit;
  }

  /** From each node's own value, that of the node and all below it. */
  totals(own) {
    const total = own.slice();
    const parent = this.parent;
    for (let node = this.size - 1; node > 0; node--) total[parent[node]] += total[node];
    return total;
  }

  ownByFunction(own) {
    const sums = new Float64Array(this.functions.name.length);
    const functionAt = this.functionAt;
    for (let node = 1; node < this.size; node++) if (own[node]) sums[functionAt[node]] += own[node];
    return sums;
  }

  /** Recursion counts once. */
  totalByFunction(total) {
    return this.totalBy(total, this.functionAt, this.functions.name.length);
  }

  /** The same by any key of a node, of which there are `count`. */
  totalBy(total, keyAt, count) {
    const { parent, firstChild, nextSibling } = this;
    const sums = new Float64Array(count);
    const open = new Int32Array(sums.length);
    for (let node = firstChild[0]; node;) {
      if (!open[keyAt[node]]++) sums[keyAt[node]] += total[node];
      if (total[node] && firstChild[node]) {
        node = firstChild[node];
        continue;
      }
      for (; node; node = parent[node]) {
        open[keyAt[node]]--;
        if (nextSibling[node]) break;
      }
      node = node && nextSibling[node];
    }
    return sums;
  }

  /** Which functions fit a query by name or module, and which nodes have one of those in their stack. */
  search(query) {
    if (this.found?.query !== query) {
      const fits = matcher(query);
      const functions = Uint8Array.from(
        this.functions.name,
        (name, fn) => fits(name) || fits(this.module(fn)),
      );
      const nodes = new Uint8Array(this.size);
      const { parent, functionAt } = this;
      for (let node = 1; node < this.size; node++)
        nodes[node] = nodes[parent[node]] | functions[functionAt[node]];
      this.found = { query, functions, nodes };
    }
    return this.found;
  }

  /** The part of `own` whose stacks fit a query. */
  matching(own, query) {
    const { nodes } = this.search(query);
    let sum = 0;
    for (let node = 1; node < this.size; node++) if (nodes[node]) sum += own[node];
    return sum;
  }
}
