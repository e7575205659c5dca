// The time of day. It is in UTC, so that everybody who has the page reads the same.

const SECOND = 1e9;

/** Of a time from the start, as `[date, time]`. `origin` has the start's seconds and nanoseconds. */
export function timeOfDay([seconds, nanoseconds], time, digits = 9) {
  const whole = Math.floor((nanoseconds + time) / SECOND);
  const part = String(nanoseconds + time - whole * SECOND).padStart(9, "0");
  const [date, clock] = new Date((seconds + whole) * 1000).toISOString().split(/[T.]/);
  return [date, `${clock}.${part.slice(0, digits)}`];
}
