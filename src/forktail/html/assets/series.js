// Memory, CPU load and events over time, as one value for each column of a chart.

/** `count` columns from one time to another. */
export class Columns {
  constructor(from, until, count) {
    this.from = from;
    this.count = Math.max(Math.floor(count), 1);
    this.step = (until - from || 1) / this.count;
  }

  at(time) {
    return (time - this.from) / this.step;
  }

  /** The sum of the processes' "heap", "mapped" or "rss", each at its highest in the column. */
  memory(data, processes, field) {
    const sums = new Float64Array(this.count);
    const own = new Float64Array(this.count);
    const { time, [field]: values } = data.memory;
    for (const process of processes) {
      const rows = process.memory.filter((row) => field !== "rss" || values[row]);
      if (!rows.length) continue;
      // A heap starts empty. Nothing is known of the RSS before its first sample.
      let [x0, y0] = [this.at(process.start), field === "rss" ? values[rows[0]] : 0];
      const first = Math.max(Math.floor(Math.min(x0, this.at(time[rows[0]]))), 0);
      for (const row of rows) {
        const [x1, y1] = [this.at(time[row]), values[row]];
        const between = (x) =>
          x1 > x0 ? y0 + ((y1 - y0) * (Math.min(Math.max(x, x0), x1) - x0)) / (x1 - x0) : y1;
        for (let x = Math.max(Math.floor(x0), 0); x <= x1 && x < this.count; x++)
          own[x] = Math.max(own[x], between(x), between(x + 1));
        [x0, y0] = [x1, y1];
      }
      // One that execs is replaced by another, and the two must not add up in the column they share.
      const last = Math.min(Math.floor(x0), this.count - 1);
      for (let x = first; x <= last; x++) {
        if (x < last || !process.execs || last < Math.floor(x0)) sums[x] += own[x];
        own[x] = 0;
      }
    }
    return sums;
  }

  /** How many CPUs the processes kept busy. */
  load(data, processes) {
    const sums = new Float64Array(this.count);
    const { time, value, step } = data.cpu.load;
    for (const process of processes) {
      for (const row of process.load) {
        // A sample stands for the time before it, which may be longer than a step.
        const end = (time[row] + 1) * step;
        const [x0, x1] = [this.at(end - Math.max(step, data.cpu.period)), this.at(end)];
        for (let x = Math.max(Math.floor(x0), 0); x < x1 && x < this.count; x++) {
          sums[x] += (value[row] * (Math.min(x + 1, x1) - Math.max(x, x0))) / (x1 - x0) / this.step;
        }
      }
    }
    return sums;
  }

  events(data, rows) {
    const sums = new Float64Array(this.count);
    for (const row of rows) {
      const x = this.at(data.events.time[row]);
      if (x >= 0 && x <= this.count)
        sums[Math.min(Math.floor(x), this.count - 1)] += data.events.weight[row];
    }
    return sums;
  }
}

export function highest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

/** Draws columns across `width`, with `most` at the full height. `fill` is the area's opacity. */
export function plot(context, values, most, color, { width, top, height, fill }) {
  if (!most) return;
  const step = width / values.length;
  const [line, area] = [new Path2D(), new Path2D()];
  const base = top + height;
  values.forEach((value, column) => {
    if (!value) return;
    const [x, y] = [column * step, base - Math.min(value / most, 1) * height];
    if (!values[column - 1]) {
      line.moveTo(x, y);
      area.moveTo(x, base);
      area.lineTo(x, y);
    }
    for (const path of [line, area]) path.lineTo(x + step / 2, y);
    if (values[column + 1]) return;
    for (const path of [line, area]) path.lineTo(x + step, y);
    area.lineTo(x + step, base);
  });
  const opacity = context.globalAlpha;
  context.fillStyle = context.strokeStyle = color;
  context.lineWidth = 1.2;
  context.lineJoin = "round";
  context.stroke(line);
  context.globalAlpha = opacity * fill;
  context.fill(area);
  context.globalAlpha = opacity;
}
