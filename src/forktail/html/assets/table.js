// A sortable table, which builds only the rows that have been scrolled to.

import { fill, h, onKeys } from "./dom.js";
import { number } from "./format.js";
import { get, set } from "./state.js";

const BATCH = 100;
const LEAST_TEXT = "220px";
const widthOf = (column) => column.width ?? (column.text ? "" : "104px");
const collator = new Intl.Collator("en", { numeric: true });

/**
 * A column has a `title` and a `value(row)` to sort by. It may have `show(row)`, or `write(value)`
 * for a number; `text` if it is no number; a `width`; and `bar`, a class for a bar behind the number.
 * On a phone a row starts with the column that `names` it, or else the first that has no width.
 * `options` may have `key(row)` and `pick(row)` for a current row, `open(row)`, and `sort`, the
 * name under which the order is kept in the URL.
 */
export function table(label, options = {}) {
  const head = h("tr");
  const body = h("tbody");
  const blank = h("p.blank");
  const grid = h("table", { "aria-label": label }, h("thead", head), body);
  const element = h(".table", { tabindex: 0 }, grid, blank);
  const sortName = options.sort ?? "sort";
  let columns, given, order, rows, largest;
  let current = -1;

  /** For a phone, where cells are not sized by their column. */
  function placed(element, column) {
    const first = columns.find((each) => each.names) ?? columns.find((each) => !widthOf(each));
    if (column === first || !widthOf(column))
      element.classList.add(column === first ? "names" : "wide");
    element.style.setProperty("--width", widthOf(column));
    return element;
  }

  function cell(column, row, index) {
    const value = column.value(row);
    const content = column.show
      ? column.show(row)
      : column.text
        ? value
        : value
          ? (column.write ?? number)(value)
          : "-";
    if (column.text)
      return h("td", { title: typeof value === "string" ? value : undefined }, content);
    const width = `${(100 * Math.abs(value)) / (largest[index] || 1)}%`;
    return h(
      "td.number",
      content,
      column.bar && h(`.meter.${column.bar}`, h("i", { style: { width } })),
    );
  }

  function extend(count) {
    for (let index = body.children.length; index < Math.min(count, rows.length); index++) {
      const row = rows[index];
      const line = h(
        "tr",
        columns.map((column, at) => placed(cell(column, row, at), column)),
      );
      line.onclick = () => (options.pick ? choose(index) : options.open?.(row));
      line.ondblclick = () => options.pick && options.open?.(row);
      body.append(line);
    }
  }

  function mark(index) {
    body.children[current]?.removeAttribute("aria-current");
    current = index;
    extend(index + 2);
    const line = body.children[index];
    line?.setAttribute("aria-current", true);
    if (line) {
      const lowest = line.offsetTop + line.offsetHeight - element.clientHeight;
      element.scrollTop = Math.min(
        line.offsetTop - head.offsetHeight,
        Math.max(element.scrollTop, lowest),
      );
    }
    options.pick?.(rows[index]);
  }

  function choose(index) {
    if (index < 0 || index >= rows.length) return;
    mark(index);
    if (options.key) set({ row: String(options.key(rows[index])) }, true);
  }

  function sort() {
    const [by, direction] = order.split(",");
    const column = columns.find((each) => each.title === by);
    const sign = direction === "up" ? 1 : -1;
    rows = given;
    if (column) {
      const values = given.map(column.value);
      const compare = typeof values[0] === "string" ? collator.compare : (a, b) => a - b;
      const places = Array.from(values.keys()).sort((a, b) => sign * compare(values[a], values[b]));
      rows = places.map((place) => given[place]);
    }
    const hadFocus = [...head.children].findIndex((each) => each.contains(document.activeElement));
    const heading = (each) => {
      const up = each === column ? sign < 0 : each.text;
      const button = h(
        "button",
        { onclick: () => set({ [sortName]: `${each.title},${up ? "up" : "down"}` }) },
        each.title,
      );
      const sorted = each === column ? (sign > 0 ? "ascending" : "descending") : undefined;
      return h(
        each.text ? "th" : "th.number",
        { "aria-sort": sorted, style: { width: widthOf(each) } },
        button,
      );
    };
    fill(head, columns.map((each) => placed(heading(each), each)));
    grid.style.minWidth = `calc(${columns.map((each) => widthOf(each) || LEAST_TEXT).join(" + ")})`;
    head.children[hadFocus]?.firstChild.focus();
    fill(body);
    element.scrollTop = 0;
    extend(BATCH);
  }

  element.onscroll = () => {
    if (element.scrollTop + 2 * element.clientHeight > element.scrollHeight)
      extend(body.children.length + BATCH);
  };
  onKeys(element, {
    ArrowDown: () => choose(current + 1),
    ArrowUp: () => choose(current - 1),
    Enter: (event) =>
      event.target === element && current >= 0 && void options.open?.(rows[current]),
  });

  /** `content` has `columns`, `rows`, the usual `order`, and what to say if it is `empty`. */
  function show(content) {
    const isKnown = content.columns.some((column) => column.title === get(sortName).split(",")[0]);
    const wanted = isKnown ? get(sortName) : content.order;
    const changed = content.rows !== given || wanted !== order;
    if (changed) {
      [columns, given, order, current] = [content.columns, content.rows, wanted, -1];
      largest = columns.map(
        (each) =>
          each.bar && given.reduce((most, row) => Math.max(most, Math.abs(each.value(row))), 0),
      );
      fill(blank, !given.length && content.empty);
      blank.hidden = given.length > 0;
      sort();
    }
    if (!options.pick) return;
    const isWanted = (row) => String(options.key(row)) === get("row");
    const index = get("row") ? Math.max(rows.findIndex(isWanted), 0) : 0;
    // After a new order, a row that is far down is not worth building all those above it.
    if (changed || index !== current) mark(index < 20 * BATCH ? index : 0);
  }
  return { element, show };
}
