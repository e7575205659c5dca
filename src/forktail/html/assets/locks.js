// The card and the tab of contended locks.

import { card, lead, LEADS } from "./cards.js";
import { facts, fill, h, notes } from "./dom.js";
import { stepItem } from "./errors.js";
import { counted, duration, matcher, percent } from "./format.js";
import { scoped, select, who } from "./scope.js";
import { get } from "./state.js";
import { table } from "./table.js";

const ARE_UNTIMED = "A lock's waiting is that of the whole recording, whatever the range.";

const locksIn = ({ data, scope }) => data.locks.rows.filter((lock) => scope().has(lock.process));
const total = (locks) => locks.reduce((sum, lock) => sum + lock.ns, 0);

export function locksCard(model) {
  const locks = locksIn(model);
  const whole = total(locks);
  const line = (lock) =>
    lead(
      [lock.title, h("span.where", `held by ${lock.holder}`)],
      percent(lock.ns, whole),
      lock.ns / whole,
      { tab: "locks", row: lock.id },
    );
  return locks.length > 0 && card("Locks", "wait", {
    figure: duration(whole),
    detail: `of waiting for ${counted(locks.length, "lock")}`,
    leads: locks.slice(0, LEADS).map(line),
    caveat: model.scope().ranged && ["whole recording", ARE_UNTIMED],
  });
}

const stack = (steps) => h("ol.stack", steps.map(stepItem));

function parts(title, all, whole) {
  const part = ({ ns, label, steps }, index) => {
    const text = `${percent(ns, whole)} ${label}`;
    if (!steps.length) return h("p.dim", text);
    const summary = h("summary", h("span", text));
    return h("details.fold", index ? {} : { open: "" }, summary, h("div", stack(steps)));
  };
  return [h("h4", title), all.map(part)];
}

function details({ data }, lock) {
  const owner = h(
    "button.link",
    { onclick: () => select([lock.process]), title: "Select it" },
    who(data, [lock.process]),
  );
  return [
    h("h3", lock.title),
    facts(["In", owner], ["Waiting", duration(lock.ns)], lock.remark && ["Lock", lock.remark]),
    parts("Held meanwhile by", lock.holders, lock.ns),
    parts("Waited for by", lock.waiters, lock.ns),
    lock.allocated && [h("h4", "Allocated by"), stack(lock.allocated)],
  ];
}

function lockFits(query) {
  const fits = matcher(query);
  const hasFrame = ({ steps }) => steps.some((step) => step.title && fits(step.title));
  return (lock) => fits(lock.title) || [...lock.waiters, ...lock.holders].some(hasFrame);
}

export function locksPanel(model) {
  const { data, scope } = model;
  const [aside, above] = [h("aside"), h("div")];
  const list = table("Locks", {
    key: (lock) => lock.id,
    pick: (lock) => fill(aside, lock && details(model, lock)),
  });
  const columns = [
    { title: "Waiting", value: (lock) => lock.ns, show: (lock) => duration(lock.ns) },
    { title: "Lock", text: true, names: true, value: (lock) => lock.title },
    { title: "Mostly held by", text: true, value: (lock) => lock.holder },
    { title: "Process", text: true, value: (lock) => who(data, [lock.process]) },
  ];
  const content = scoped(() => {
    const locks = locksIn(model);
    return {
      columns,
      rows: locks.filter(lockFits(get("q"))),
      order: "Waiting",
      empty: locks.length ? "No lock matches." : "No thread here was seen waiting for a lock.",
    };
  }, "q");
  return {
    element: h(".split", h(".column", above, list.element), aside),
    update() {
      fill(above, notes(data.locks.notes, scope().ranged && ARE_UNTIMED));
      list.show(content());
    },
  };
}
