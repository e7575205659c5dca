// Elements, canvases and the tooltip. A string only ever becomes a text node.

/** `h("td.number", {title}, "12")`. Children may be nested in arrays, or be null or false. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Buttons of which one is pressed. `choices` maps values to labels. */
export function segments(label, choices, choose) {
  const buttons = Object.entries(choices).map(([value, text]) =>
    h("button", { value, onclick: () => choose(value) }, text),
  );
  const element = h(".segments", { role: "group", "aria-label": label }, buttons);
  const show = (value) =>
    buttons.forEach((each) => each.setAttribute("aria-pressed", each.value === value));
  return { element, show };
}

export function notes(...lines) {
  return lines.flat().map((line) => line && h("p.note", line));
}

/** The theme's values, which a canvas cannot take from the style sheet. */
export function theme() {
  const style = getComputedStyle(document.documentElement);
  const known = {};
  return (name) => (known[name] ??= style.getPropertyValue(`--${name}`).trim());
}

/** A cleared context that counts in CSS pixels. */
export function surface(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${theme()("sans")}`;
  context.textRendering = "optimizeSpeed"; // which has no ligatures
  context.textBaseline = "middle";
  return context;
}

/** The colour of text that reads best on a fill, which a context gives back as #rrggbb. */
export function inkOn(fill) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(fill.slice(at, at + 2), 16));
  return 0.299 * red + 0.587 * green + 0.114 * blue > 120 ? "#14171d" : "#f6f7f9";
}

export function fitText(context, text, x, y, room) {
  if (room < 20) return;
  let shown = text;
  for (let length = text.length, width; (width = context.measureText(shown).width) > room;) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    if (length < 2) return;
    shown = `${text.slice(0, length)}…`;
  }
  context.fillText(shown, x, y);
}

/** From 0 to 1, and the same for the same text. */
export function hash(text) {
  let sum = 2166136261;
  for (let i = 0; i < text.length; i++) sum = Math.imul(sum ^ text.charCodeAt(i), 16777619);
  return (Math.imul(sum ^ (sum >>> 15), 2246822507) >>> 0) / 2 ** 32;
}

export function onResize(element, action) {
  let width = null;
  new ResizeObserver(() => {
    if (width === element.clientWidth) return;
    width = element.clientWidth;
    if (width) requestAnimationFrame(action);
  }).observe(element);
}

/** Calls `actions[key]`. One that returns false leaves the key to the rest of the page. */
export function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
    if (event.target !== element && event.target.matches("input, dialog, dialog *")) return;
    if (Object.hasOwn(actions, event.key) && actions[event.key](event) !== false)
      event.preventDefault();
  });
}

const tip = h(".tip", { role: "tooltip", hidden: "" });

export function showTip(event, content) {
  tip.hidden = !content;
  if (!content) return;
  if (!tip.isConnected) document.body.append(tip);
  fill(tip, content);
  const below = event.clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${below ? event.clientY + 18 : event.clientY - 10 - tip.offsetHeight}px`;
}

export function hideTip() {
  tip.hidden = true;
}

/** A list of names and values, less the pairs that are null or false. */
export function facts(...pairs) {
  return h(
    "dl.facts",
    pairs.map((pair) => pair && [h("dt", pair[0]), h("dd", pair[1])]),
  );
}
