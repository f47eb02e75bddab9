// Draws lines with their intervals as SVG: a curve, or a prediction as one input changes.

/**
 * @typedef {[low: number, high: number, logarithmic?: boolean]} Scale
 *
 * @typedef {object} Series
 * @property {number[]} y NaN breaks the line.
 * @property {number[]} [lower]
 * @property {number[]} [upper]
 *
 * @typedef {object} Drawing
 * @property {number[]} x
 * @property {Series[]} series
 * @property {string[]} [names] Of categories, which stand at x = 0, 1, 2 and so on.
 * @property {boolean[]} [beyond] Marks the points that are out of domain.
 * @property {[number, number] | null} [tested]
 * @property {number} [now] The position in x of the present case.
 * @property {number} [threshold]
 * @property {boolean} [dates] Whether x is in days since 1970.
 * @property {string} [caption] Written across the top.
 */

const PROFILE_SIZE = { width: 190, height: 124 };

/** The least and the most, with some room. @type {(values: number[]) => [number, number]} */
function extentOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values.filter(Number.isFinite))
    [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (low > high) return [0, 1];
  const room = high - low > 1e-9 * Math.abs(high) ? (high - low) / 20 : Math.abs(high) / 10 || 1;
  return [low - room, high + room];
}

/** Round values between the ends, about `most` and at least two. @type {(ends: [number, number], most: number) => [number, string][]} */
function ticksOf([low, high], most) {
  for (let room = most; room < most + 4; room++) {
    const step = roundStep((high - low) / room);
    const first = Math.ceil(low / step);
    const count = Math.floor(high / step) - first + 1;
    if (!(count >= 2 && count < 12)) continue;
    const ticks = Array.from({ length: count }, (_, at) => snapped((first + at) * step, step));
    return ticks.map((tick) => [tick, shortNumber(tick, 8)]);
  }
  return [];
}

/** For a logarithmic axis. @type {(scale: Scale) => [number, string][]} */
function decadeTicks([low, high]) {
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    ticks.push(...(high / low < 300 ? [1, 3] : [1]).map((factor) => factor * 10 ** power));
  }
  return ticks.filter((tick) => low <= tick && tick <= high).map((tick) => [tick, shortNumber(tick)]);
}

/** Each run of neighbouring positions that pass the test. @type {(count: number, test: (at: number) => boolean) => number[][]} */
function runsOf(count, test) {
  /** @type {number[][]} */
  const runs = [];
  for (let at = 0; at < count; at++) {
    if (!test(at)) continue;
    if (at === 0 || !test(at - 1)) runs.push([]);
    runs[runs.length - 1].push(at);
  }
  return runs;
}

class Plot {
  /**
   * @param {Drawing} drawing
   * @param {Scale} yEnds
   */
  constructor(drawing, yEnds, { width, height } = PROFILE_SIZE) {
    const { x, names } = drawing;
    const [first, last] = [Math.min(...x), Math.max(...x)];
    this.drawing = drawing;
    this.size = { width, height };
    this.yEnds = yEnds;
    /** @type {[number, number]} */
    this.xEnds = names ? [-0.5, x.length - 0.5] : first < last ? [first, last] : extentOf(x);
    this.yTicks = yEnds[2] ? decadeTicks(yEnds) : ticksOf([yEnds[0], yEnds[1]], 5);
    this.left = 6 + 6.4 * Math.max(1, ...this.yTicks.map(([, text]) => text.length));
    this.inner = { width: width - this.left - 2, height: height - 22 };
  }

  /** @param {number} x */
  across(x) {
    return ((x - this.xEnds[0]) / (this.xEnds[1] - this.xEnds[0])) * this.inner.width;
  }

  /** Browsers drop a shape whose coordinates are huge. @param {number} y */
  down(y) {
    const [low, high, logarithmic] = this.yEnds;
    const share = logarithmic
      ? Math.log(high / Math.max(y, 0)) / Math.log(high / low)
      : (high - y) / (high - low);
    return Math.max(-1e4, Math.min(1e4, share * this.inner.height));
  }

  /** The x at a share of the picture's width. @param {number} share */
  xAt(share) {
    const inside = Math.max(0, Math.min(1, (share * this.size.width - this.left) / this.inner.width));
    return this.xEnds[0] + inside * (this.xEnds[1] - this.xEnds[0]);
  }

  /** @returns {[number, string][]} */
  xTicks() {
    const { names, now, dates, tested } = this.drawing;
    if (dates && tested) return tested.map((end) => [end, dateText(Math.floor(end))]);
    if (!names) {
      const letters = Math.max(4, ...ticksOf(this.xEnds, 4).map(([, text]) => text.length));
      return ticksOf(this.xEnds, Math.max(2, Math.floor(this.inner.width / (6.4 * letters + 8))));
    }
    const cut = (/** @type {string} */ name, /** @type {number} */ most) =>
      name.length > most ? `${name.slice(0, most - 1)}…` : name;
    const letters = Math.floor(this.inner.width / names.length / 6.4);
    const shortened = names.map((name) => cut(name, letters));
    const legible = letters >= Math.min(5, Math.max(...names.map((name) => name.length)));
    if (legible && new Set(shortened).size === names.length) return shortened.map((name, at) => [at, name]);
    return now === undefined ? [] : [[now, cut(names[now], 22)]];
  }

  /** @param {string} description */
  picture(description) {
    const { x, series, tested, now, threshold } = this.drawing;
    const { width, height } = this.inner;
    // An inner svg clips what it holds.
    const area = svg(
      "svg",
      { x: this.left, y: 4, width, height, "aria-hidden": "true" },
      svg("rect", { class: "ground", width, height }),
    );
    const labels = [];
    for (const [y, text] of this.yTicks) {
      area.append(svg("path", { class: "grid", d: `M0 ${this.down(y)}H${width}` }));
      labels.push(svg("text", { x: this.left - 4, y: this.down(y) + 7.5, "text-anchor": "end" }, text));
    }
    for (const [at, text] of this.xTicks()) {
      const half = 3.1 * text.length;
      const middle = Math.max(half, Math.min(this.size.width - half, this.left + this.across(at)));
      area.append(svg("path", { class: "ground", d: `M${this.across(at)} ${height}v-3` }));
      labels.push(svg("text", { x: middle, y: height + 17, "text-anchor": "middle" }, text));
    }
    if (tested) {
      const [low, high] = tested.map((end) => this.across(end));
      area.append(
        svg("path", {
          class: "untested",
          d: `M0 0H${low}V${height}H0ZM${high} 0H${width}V${height}H${high}Z`,
        }),
      );
    }
    if (threshold !== undefined)
      area.append(svg("path", { class: "threshold", d: `M0 ${this.down(threshold)}H${width}` }));
    const draw = this.drawing.names ? this.dots : this.lines;
    area.append(
      ...series.map((one, at) => svg("g", { class: `series series-${at % 8}` }, ...draw.call(this, one))),
    );
    if (now !== undefined) {
      area.append(svg("path", { class: "now", d: `M${this.across(x[now])} 0V${height}` }));
      for (const { y } of series.filter((one) => Number.isFinite(one.y[now]))) {
        area.append(
          svg("circle", { class: "dot now", cx: this.across(x[now]), cy: this.down(y[now]), r: 3.4 }),
        );
      }
    }
    if (this.drawing.caption)
      labels.push(
        svg("text", { x: this.left + width / 2, y: 17, "text-anchor": "middle" }, this.drawing.caption),
      );
    const viewBox = `0 0 ${this.size.width} ${this.size.height}`;
    return svg("svg", { viewBox, role: "img", "aria-label": description }, area, ...labels);
  }

  /** @param {Series} series */
  lines({ y, lower = [], upper = [] }) {
    const { x, beyond = [] } = this.drawing;
    const through = (/** @type {number[]} */ run, /** @type {number[]} */ values) =>
      run.map((at) => `${this.across(x[at]).toFixed(1)} ${this.down(values[at]).toFixed(1)}`).join("L");
    const bands = runsOf(x.length, (at) => Number.isFinite(lower[at] + upper[at]));
    const known = runsOf(x.length, (at) => Number.isFinite(y[at]));
    const inside = runsOf(x.length, (at) => Number.isFinite(y[at]) && !beyond[at]);
    return [
      ...bands.map((run) =>
        svg("path", { class: "band", d: `M${through(run, upper)}L${through([...run].reverse(), lower)}Z` }),
      ),
      ...known.map((run) => svg("path", { class: "line beyond", d: `M${through(run, y)}` })),
      ...inside.map((run) => svg("path", { class: "line", d: `M${through(run, y)}` })),
    ];
  }

  /** @param {Series} series */
  dots({ y, lower = [], upper = [] }) {
    const half = Math.min(7, (0.35 * this.inner.width) / y.length);
    return y.flatMap((value, at) => {
      if (!Number.isFinite(value)) return [];
      const [cx, kind] = [this.across(at), this.drawing.beyond?.[at] ? "dot beyond" : "dot"];
      const dot = svg("circle", { class: kind, cx, cy: this.down(value), r: Math.min(2.8, half + 0.5) });
      dot.append(svg("title", {}, `${this.drawing.names?.[at]}: ${shortNumber(value, 3)}`));
      if (!Number.isFinite(lower[at] + upper[at])) return [dot];
      const d = `M${cx - half} ${this.down(upper[at])}h${2 * half}V${this.down(lower[at])}h${-2 * half}Z`;
      return [svg("path", { class: "band", d }), dot];
    });
  }
}

/** One entry of a key. @type {(kind: string, text: string, series?: number) => HTMLElement} */
function keyEntry(kind, text, series = 0) {
  const d = kind === "band" || kind === "untested" ? "M0 0H22V11H0Z" : "M0 5.5H22";
  const sample = svg("path", { class: `${kind} series series-${series % 8}`, d });
  return html(
    "span",
    {},
    svg("svg", { viewBox: "0 0 22 11", "aria-hidden": "true" }, sample),
    ...breakable(text),
  );
}
