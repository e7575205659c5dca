// A hot function's instructions, between its source lines.

import { h } from "./dom.js";
import { percent } from "./format.js";

function row(each, { total }, most) {
  const note = each.note && h("em", each.note);
  if (each.total === undefined) return h(".origin", each.source && `${each.source} `, note);
  const share = (ns) => h("b", ns > 0 && percent(ns, total));
  return h(
    "div",
    each.own > 0 && h("i", { style: { opacity: 0.05 + (0.25 * each.own) / most } }),
    share(each.own),
    share(each.total - each.own),
    h("span.address", each.at),
    h("span.code", each.code && `${each.code} `, note),
  );
}

function section(listing, isHost) {
  const most = Math.max(...listing.rows.map((each) => each.own ?? 0));
  const about = "Own time and calls, as shares of the function in the whole recording.";
  return [
    h("h4", isHost ? `Instructions of ${listing.name}, where it is inlined` : "Instructions"),
    h("p.dim", listing.problem || about),
    listing.rows.length > 0 &&
    h(
      ".source.instructions.cpu",
      listing.rows.map((each) => row(each, listing, most)),
    ),
  ];
}

/** Of the function itself, or else of the hottest that it is inlined into. */
export function instructions(data, stacks, fn) {
  const name = stacks.name(fn);
  const near = (data.instructions ?? []).filter((each) => each.module === stacks.module(fn));
  const own = near.find((each) => each.name === name);
  const listing = own ?? near.find((each) => each.inlined.includes(name));
  return listing && section(listing, !own);
}
