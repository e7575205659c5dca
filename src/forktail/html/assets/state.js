// What the reader has chosen. It is all text, and all in the URL.

const listeners = [];
const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
let current = read();
let lastNudge = -Infinity;
let pendingWrite = 0;

function write(method) {
  clearTimeout(pendingWrite);
  pendingWrite = 0;
  const text = new URLSearchParams(current).toString().replaceAll("%2C", ",");
  try {
    history[method](null, "", `#${text}`);
  } catch {
    // A sandboxed frame has no history, and the page works without.
  }
}

export function get(name) {
  return current[name] ?? "";
}

/** Back undoes it. A run of changes with `nudge`, as from typing or a wheel, is one step. */
export function set(changes, nudge = false) {
  if (Object.entries(changes).every(([name, value]) => get(name) === value)) return;
  const continues = nudge && performance.now() - lastNudge < 1000;
  lastNudge = nudge ? performance.now() : -Infinity;
  if (pendingWrite && !continues) write("replaceState");
  current = Object.fromEntries(
    Object.entries({ ...current, ...changes }).filter(([, value]) => value),
  );
  // Browsers limit how often the address may change.
  if (continues) pendingWrite ||= setTimeout(write, 350, "replaceState");
  else write("pushState");
  listeners.forEach((listener) => listener());
}

export function toggle(name) {
  set({ [name]: get(name) ? "" : "1" });
}

/** The value if it is a key of `choices`, and else their first. */
export function oneOf(name, choices) {
  return Object.hasOwn(choices, get(name)) ? get(name) : Object.keys(choices)[0];
}

export function watch(listener) {
  listeners.push(listener);
  listener();
}

/** `compute`, called again only once one of these names has another value. */
export function depending(names, compute) {
  let key, result;
  return () => {
    const now = JSON.stringify(names.map(get));
    if (now !== key) [result, key] = [compute(), now];
    return result;
  };
}

addEventListener("popstate", () => {
  clearTimeout(pendingWrite);
  pendingWrite = 0;
  current = read();
  listeners.forEach((listener) => listener());
});
