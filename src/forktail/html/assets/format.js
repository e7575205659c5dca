// How numbers are written.

const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en-US", {
  minimumFractionDigits: 1,
  maximumFractionDigits: 1,
  roundingMode: "halfEven",
});

export function number(value) {
  return grouped.format(value);
}

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** As in the text reports: exact while that is short. */
export function size(bytes) {
  if (Math.abs(bytes) < 10000) return `${number(bytes)} B`;
  let value = bytes / 1024;
  for (const unit of ["KiB", "MiB", "GiB"]) {
    if (Math.abs(value) < 1000) return `${tenths.format(value)} ${unit}`;
    value /= 1024;
  }
  return `${tenths.format(value)} TiB`;
}

const TIME_UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const timeUnit = (ns) => TIME_UNITS.find(([scale]) => Math.abs(ns) >= scale * 0.9995) ?? [1, "ns"];

export function duration(ns) {
  if (!ns) return "0";
  if (ns >= 7200e9) return `${(ns / 3600e9).toFixed(1)} h`;
  if (ns >= 600e9) return `${(ns / 60e9).toFixed(1)} min`;
  const [scale, unit] = timeUnit(ns);
  return `${scale === 1 ? Math.round(ns) : (ns / scale).toPrecision(3)} ${unit}`;
}

/** A time from the start, with enough digits to tell it from one `precision` away. */
export function moment(ns, precision, largest = ns) {
  const [scale, unit] = timeUnit(Math.max(largest, precision));
  const digits = Math.ceil(Math.log10(scale / Math.max(precision, 1)) - 1e-9);
  return `${(ns / scale).toFixed(Math.max(digits, 0))} ${unit}`;
}

export function percent(part, whole) {
  if (!part || !whole) return "-";
  return Math.abs(part) * 2000 >= whole ? `${((100 * part) / whole).toFixed(1)}%` : "<0.1%";
}

/** The sign goes after the mark of an estimate. */
export function signed(value, write) {
  return value ? write(Math.abs(value)).replace(/^~?/, value > 0 ? "$&+" : "$&−") : "0";
}

/** With a capital, unless it starts with a command or a path. */
export function sentence(text) {
  return /^(forktail|\S*[/_])/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);
}

export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

export const UNITS = { bytes: size, ns: duration, count: number };

/** A test of text: any case, and a regular expression if it is between slashes. */
export function matcher(query) {
  if (/^\/.+\/$/.test(query)) {
    try {
      const pattern = new RegExp(query.slice(1, -1), "i");
      return (text) => pattern.test(text);
    } catch {
      // It may be half typed, or a path.
    }
  }
  const wanted = query.toLowerCase();
  return (text) => text.toLowerCase().includes(wanted);
}
