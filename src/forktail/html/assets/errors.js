// The card and the tab of crashes and heap errors.

import { card, lead, LEADS } from "./cards.js";
import { listing } from "./details.js";
import { facts, fill, h, notes } from "./dom.js";
import { counted, matcher, number } from "./format.js";
import { scoped, select, who } from "./scope.js";
import { get } from "./state.js";
import { table } from "./table.js";

const WHOLE_RECORDING = -1;
const ARE_UNTIMED = "An error is shown if its processes ran during the range.";

/** Those of the processes in the scope, each with those processes as `here`. */
function errorsIn({ data, scope }) {
  return data.errors.rows
    .map((error) => ({ ...error, here: error.processes.filter((index) => scope().has(index)) }))
    .filter((error) => error.here.length > 0);
}

function isUnchecked({ data, scope }) {
  return data.errors.unchecked.some((index) => index === WHOLE_RECORDING || scope().has(index));
}

function tally(errors) {
  const crashes = errors.filter((error) => error.isCrash).length;
  return [
    crashes > 0 && `${number(crashes)} ${crashes > 1 ? "crashes" : "crash"}`,
    errors.length > crashes && counted(errors.length - crashes, "heap error"),
  ].filter(Boolean).join(" and ");
}

/** Never an all-clear if something went unchecked. */
function verdict(model, errors) {
  const { suppressed, leftOut } = model.data.errors;
  if (errors.length) return ["bad", counted(errors.length, "error")];
  if (leftOut || isUnchecked(model)) return ["warning", "Not all checked"];
  return suppressed ? ["", `${number(suppressed)} suppressed`] : ["good", "None"];
}

export function errorsCard(model) {
  const { data } = model;
  const errors = errorsIn(model);
  const [mood, figure] = verdict(model, errors);
  const line = (error) =>
    lead(
      [error.headline.split(":")[0], h("span.where", error.place)],
      error.count > 1 && `×${number(error.count)}`,
      0,
      { tab: "errors", row: error.id },
    );
  return card("Errors", "leak", {
    figure,
    mood,
    detail: errors.length > 0 &&
      `${tally(errors)} in ${who(data, errors.flatMap((error) => error.here))}`,
    text: !data.errors.rows.length && data.errors.notes.join(". "),
    leads: errors.slice(0, LEADS).map(line),
    caveat: errors.length > 0 && isUnchecked(model) &&
      ["not all checked", "See the gaps, and the notes above the errors."],
  });
}

export function stepItem(step) {
  if (step.omission) return h("li.dim", h("span", step.omission));
  const label = [
    step.name,
    h("span.where", step.place),
    step.edited && h("span.where", "edited since the build"),
  ];
  const source = step.source &&
    listing({ sources: [step.source] }, 0, new Map([[step.line, 1]]), "leak", false);
  const attributes = { title: step.title };
  return h(
    step.culprit ? "li.culprit" : "li",
    source
      ? h("details", { open: "" }, h("summary", attributes, label), source)
      : h("span", attributes, label),
  );
}

function stackPart({ title, role, steps }) {
  const list = h("ol.stack", steps.map(stepItem));
  if (role !== "thread") return [h("h4", title), list];
  return h("details.fold", h("summary", h("span", title)), h("div", list));
}

function details({ data }, error) {
  const owners = h(
    "button.link",
    { onclick: () => select(error.here), title: "Select them" },
    who(data, error.here),
  );
  return [
    h("h3", error.headline),
    facts(["In", owners], error.thread && ["Thread", error.thread], ["Id", error.id]),
    error.notes.map((note) => h("p", note)),
    error.stacks.map(stackPart),
  ];
}

function errorFits(query) {
  const fits = matcher(query);
  const hasFrame = ({ steps }) => steps.some((step) => step.title && fits(step.title));
  return (error) => error.id === query || fits(error.headline) || error.stacks.some(hasFrame);
}

export function errorsPanel(model) {
  const { data, scope } = model;
  const [aside, above] = [h("aside"), h("div")];
  const list = table("Errors", {
    key: (error) => error.id,
    pick: (error) => fill(aside, error && details(model, error)),
  });
  const columns = [
    {
      title: "At",
      value: (error) => error.time,
      show: (error) => scope().moment(error.time),
      width: "92px",
    },
    { title: "Error", text: true, names: true, value: (error) => error.headline },
    { title: "Where", text: true, value: (error) => error.where },
    { title: "Times in all", value: (error) => error.count },
  ];
  const content = scoped(() => {
    const errors = errorsIn(model);
    const none = isUnchecked(model)
      ? "Not everything could be checked; no error was seen in the rest."
      : "No error was seen.";
    return {
      columns,
      rows: errors.filter(errorFits(get("q"))),
      order: "At,up",
      empty: errors.length ? "No error matches." : none,
    };
  }, "q");
  return {
    element: h(".split", h(".column", above, list.element), aside),
    update() {
      fill(above, notes(data.errors.notes, scope().ranged && ARE_UNTIMED));
      list.show(content());
    },
  };
}
