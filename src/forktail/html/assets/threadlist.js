// The tab of threads.

import { fill, h, notes, segments } from "./dom.js";
import { duration, matcher, number, percent } from "./format.js";
import { scoped, selectThreads, who } from "./scope.js";
import { get, oneOf, set } from "./state.js";
import { table } from "./table.js";
import { groupedBy, sumOver, tidCount } from "./threads.js";

const GROUPINGS = { name: "By name", tid: "By thread" };

export function threadFits(query) {
  const fits = matcher(query);
  return (each) => each.tid === query || fits(each.name);
}

export function threadsPanel({ data, scope, byThread }) {
  const owners = (threads) => who(data, threads.map((each) => each.process));
  const list = table("Threads", {
    key: (threads) => threads[0].index,
    pick() {},
    open: (threads) => selectThreads(threads.map((each) => each.index)),
  });
  const chooser = segments(
    "Rows",
    GROUPINGS,
    (value) => set({ threads: value === "name" ? "" : value, row: "" }),
  );

  const content = scoped(
    () => {
      const here = data.threads.filter((each) =>
        each.process >= 0 && scope().has(each.process) && scope().hasThread(each.index)
      );
      const time = (title, name, bar) => {
        const value = (threads) => sumOver(threads, byThread()[name]);
        const whole = value(here);
        const show = (threads) =>
          value(threads)
            ? [duration(value(threads)), h("span.share", percent(value(threads), whole))]
            : "-";
        return { title, value, show, bar, width: "150px" };
      };
      const isByName = oneOf("threads", GROUPINGS) === "name";
      const mark = data.events?.thinned ? "~" : "";
      const columns = [
        { title: "Name", text: true, names: true, value: ([first]) => first.name, width: "170px" },
        isByName
          ? { title: "Threads", value: tidCount, show: countOf, width: "84px" }
          : { title: "Tid", value: ([first]) => Number(first.tid), write: String, width: "84px" },
        data.cpu && time("CPU samples", "cpu", "cpu"),
        data.waits && time("Waiting", "waits", "wait"),
        data.events && {
          title: "Events",
          value: (threads) => sumOver(threads, byThread().events),
          write: (count) => mark + number(count),
          bar: "event",
        },
        { title: "In", text: true, value: owners },
      ].filter(Boolean);
      return {
        columns,
        rows: groupedBy(here.filter(threadFits(get("q"))), (each) => (isByName ? each.name : each)),
        order: `${columns[2].title},down`,
        empty: here.length ? "No thread matches." : "No thread was seen in the selection.",
      };
    },
    "q",
    "threads",
  );

  const remarks = h("div");
  const hint = h("span.status", "Enter or a double click selects a row's threads");
  return {
    element: h(".tall", h(".tools", chooser.element, hint), remarks, list.element),
    update() {
      chooser.show(oneOf("threads", GROUPINGS));
      fill(remarks, notes(data.pruned.threads));
      list.show(content());
    },
  };
}

/** The threads that the page has no room for are not counted. */
function countOf(threads) {
  return threads[0].tid ? number(tidCount(threads)) : "-";
}
