// The tab of what keeps memory alive.

import { facts, fill, h, notes } from "./dom.js";
import { counted, matcher, number, size } from "./format.js";
import { scoped, select, who } from "./scope.js";
import { get } from "./state.js";
import { table } from "./table.js";

const ARE_UNTIMED = "A holder is shown as it was at its process's last scan, whatever the range.";

function sitePart(site) {
  return [
    h("h4", `${size(site.bytes)} in ${counted(site.blocks, "block")}`),
    h("p", site.chain),
    site.source && h("p", h("code", site.source)),
    site.way && h("p.dim", `By way of ${site.way}`),
  ];
}

function details({ data, scope }, holder) {
  const owner = h(
    "button.link",
    { onclick: () => select([holder.process]), title: "Select it" },
    who(data, [holder.process]),
  );
  const rest = holder.siteCount - holder.sites.length;
  return [
    h("h3", holder.owner),
    facts(["In", owner], holder.nature && ["Root", holder.nature], [
      "Scanned at",
      scope().moment(holder.time),
    ]),
    holder.sites.map(sitePart),
    rest > 0 && h("p.dim", `And ${counted(rest, "more site")}: see forktail holders --sites`),
  ];
}

export function holdersPanel(model) {
  const { data, scope } = model;
  const [aside, above] = [h("aside"), h("div")];
  const list = table("Holders", {
    key: (holder) => holder.id,
    pick: (holder) => fill(aside, holder && details(model, holder)),
  });
  const columns = [
    { title: "Held", value: (holder) => holder.bytes, show: (holder) => size(holder.bytes) },
    { title: "Blocks", value: (holder) => holder.blocks, show: (holder) => number(holder.blocks) },
    { title: "Holder", text: true, names: true, value: (holder) => holder.name },
    { title: "Kind", text: true, value: (holder) => holder.kind, width: "92px" },
    { title: "Process", text: true, value: (holder) => who(data, [holder.process]) },
  ];
  const content = scoped(() => {
    const here = data.holders.rows.filter((holder) => scope().has(holder.process));
    const fits = matcher(get("q"));
    return {
      columns,
      rows: here.filter((holder) =>
        fits(holder.owner) || holder.sites.some((it) => fits(it.chain))
      ),
      order: "Held,down",
      empty: here.length ? "No holder matches." : "No holder is known in these processes.",
    };
  }, "q");
  return {
    element: h(".split", h(".column", above, list.element), aside),
    update() {
      fill(above, notes(data.holders.notes, scope().ranged && ARE_UNTIMED));
      list.show(content());
    },
  };
}
