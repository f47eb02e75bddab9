// For each input, the prediction as that input alone changes. All the plots share one scale.

const PROFILE_STEPS = 24;
const MOST_PROFILED_CATEGORIES = 60;

/** The values that a plot runs through, with the present one among them. @type {(field: Field) => Value[]} */
function profileValues({ input: { categories, range, whole }, reading: { value } }) {
  if (categories) {
    const listed = categories.slice(0, MOST_PROFILED_CATEGORIES).map((one) => one.value);
    return value === null || listed.includes(value) ? listed : [...listed, value];
  }
  const [low, high] = range ?? [0, 0];
  const between = (/** @type {number} */ from, /** @type {number} */ to, /** @type {number} */ steps) =>
    Array.from({ length: steps + 1 }, (_, at) => (at === steps ? to : from + ((to - from) * at) / steps));
  // The plot goes a little beyond the tested range, but keeps the input's sign.
  const room = (high - low || Math.abs(high) || 1) / 14;
  const least = Math.min(low >= 0 ? Math.max(low - room, low / 2) : low - room, Number(value ?? low));
  const most = Math.max(high <= 0 ? Math.min(high + room, high / 2) : high + room, Number(value ?? high));
  const spread = [
    ...between(least, low, low - least > 2 * room ? 6 : 1),
    ...between(low, high, PROFILE_STEPS),
    ...between(high, most, most - high > 2 * room ? 6 : 1),
  ];
  const values = [...(whole ? spread.map(Math.round) : spread), ...(value === null ? [] : [Number(value)])];
  return [...new Set(values)].sort((a, b) => a - b);
}

/** The positions of the classes that are drawn. Of two, one score tells the other. @param {Target} target */
function drawnClasses({ classes, threshold }) {
  if (threshold) return [threshold.positive];
  return classes?.length === 2 ? [1] : (classes ?? []).map((_, at) => at);
}

class Profiles {
  /**
   * @param {Model} model
   * @param {Target[]} targets
   * @param {Field[]} fields
   * @param {() => void} changed
   */
  constructor(model, targets, fields, changed) {
    this.model = model;
    this.targets = targets;
    this.fields = fields;
    this.target = targets[0];
    /** A position along the target's curve. */
    this.point = 0;
    this.job = new SlicedJob();
    this.fading = 0;
    /** @type {Map<Field, {plot: Plot, values: Value[]}>} */
    this.shown = new Map();
    /** @type {Scale | null} */
    this.ends = null;
    byId("plotted").append(...targets.map(({ label }) => new Option(label)));
    byId("plotted-choice").hidden = targets.length === 1;
    byId("plotted").addEventListener("change", () => {
      this.choose(targets[byId("plotted").selectedIndex]);
      this.update();
    });
    byId("point").addEventListener("change", () => {
      [this.point, this.ends] = [byId("point").selectedIndex, null];
      this.update();
    });
    for (const field of fields) this.listen(field, changed);
    this.choose(this.target);
  }

  /** @param {Target} target */
  choose(target) {
    const { curve, classes, threshold, model } = target;
    [this.target, this.point, this.ends] = [target, Math.floor((curve?.x.length ?? 0) / 2), null];
    byId("point-choice").hidden = !curve;
    byId("point-label").textContent = curve && `Plotted at ${withUnit(curve)}`;
    byId("point").replaceChildren(...(curve?.x ?? []).map((x) => new Option(shortNumber(x), String(x))));
    byId("point").selectedIndex = this.point;
    const lines = classes
      ? drawnClasses(target).map((at) => `score of ${classes[at].label}`)
      : [withUnit({ ...target, label: curve?.y ?? target.label })];
    byId("key").replaceChildren(
      ...lines.map((text, at) => keyEntry("line", text, at)),
      model.lower ? keyEntry("band", `${percent(target.level)} interval`) : "",
      threshold ? keyEntry("threshold", "threshold") : "",
      keyEntry("line beyond", "out of domain"),
      keyEntry("untested", "beyond the tested range"),
      html("span", { id: "scale" }),
    );
  }

  /** A finger only taps, since it also scrolls the page. @type {(field: Field, changed: () => void) => void} */
  listen(field, changed) {
    const move = (/** @type {MouseEvent} */ event) => {
      const shown = this.shown.get(field);
      if (!shown) return;
      const { left, width } = field.plot.getBoundingClientRect();
      const x = shown.plot.xAt((event.clientX - left) / width);
      const listed = shown.values[Math.max(0, Math.min(Math.round(x), shown.values.length - 1))];
      const text = field.textOf(field.input.categories ? listed : snapped(x, field.step()));
      if (text === field.control.value) return;
      field.write(text);
      changed();
    };
    field.plot.addEventListener("pointerdown", (event) => {
      if (event.pointerType !== "mouse" || event.button !== 0) return;
      field.plot.setPointerCapture(event.pointerId);
      move(event);
    });
    field.plot.addEventListener("pointermove", (event) => {
      if (event.pointerType === "mouse" && field.plot.hasPointerCapture(event.pointerId)) move(event);
    });
    field.plot.addEventListener("pointerup", (event) => event.pointerType !== "mouse" && move(event));
  }

  update() {
    document.body.dataset.plots = "drawing";
    for (const { plot } of this.fields) plot.classList.add("stale");
    this.job.start(this.steps());
    // Plots of an earlier case fade, but only if they linger, or else every key would make them blink.
    this.fading ||= setTimeout(() => byId("fields").classList.add("slow"), 300);
  }

  *steps() {
    const fields = this.fields.filter(({ plot }) => !plot.hidden);
    if (this.fields.some(({ reading }) => reading.error)) {
      for (const { plot } of fields.splice(0)) plot.replaceChildren();
      this.shown.clear();
    }
    // The plots in sight come first.
    const away = new Map(
      fields.map((field) => [field, Math.abs(field.plot.getBoundingClientRect().top - innerHeight / 2)]),
    );
    fields.sort((a, b) => Number(away.get(a)) - Number(away.get(b)));
    const profiles = [];
    /** @type {number[]} */
    const heights = [];
    for (const field of fields) {
      const values = profileValues(field);
      const drawing = yield* this.computed(field, values);
      const { x, tested, now, series } = drawing;
      // A model may run wild beyond the tested range, and that must not flatten the rest.
      const counts = (/** @type {number} */ _, /** @type {number} */ at) =>
        !tested || at === now || (tested[0] <= x[at] && x[at] <= tested[1]);
      heights.push(
        ...series.flatMap(({ y, lower = [], upper = [] }) =>
          [y, lower, upper].flatMap((line) => line.filter(counts)),
        ),
      );
      profiles.push({ field, values, drawing });
      this.draw(field, values, drawing, this.ends ?? this.endsFor(heights));
      yield;
    }
    const ends = this.endsFor(heights);
    if (profiles.length) this.ends = ends;
    for (const { field, values, drawing } of profiles) {
      if (String(this.shown.get(field)?.plot.yEnds) !== String(ends)) this.draw(field, values, drawing, ends);
      yield;
    }
    byId("scale").textContent = ends[2] ? "logarithmic scale" : "";
    clearTimeout(this.fading);
    this.fading = 0;
    byId("fields").classList.remove("slow");
    document.body.dataset.plots = "drawn";
  }

  /** The scale stays while it serves, so that the lines move and the axes do not. @type {(heights: number[]) => Scale} */
  endsFor(heights) {
    if (this.target.classes && !heights.some((y) => y < 0 || y > 1)) return [-0.05, 1.05];
    const sorted = Float64Array.from(heights.filter(Number.isFinite)).sort();
    const [least, median, most] = [0, sorted.length >> 1, sorted.length - 1].map((at) => sorted[at]);
    // Where one input spans decades, a linear scale would flatten the plots of all the others.
    const logarithmic = least > 0 && most > 5 * median && most > 10 * least && most < 1e5 * least;
    const [onto, back] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
    const [low, high] = extentOf([onto(least), onto(most)]);
    if (this.ends?.[2] === logarithmic) {
      const [from, to] = [onto(this.ends[0]), onto(this.ends[1])];
      if (from <= onto(least) && onto(most) <= to && to - from < 1.4 * (high - low)) return this.ends;
    }
    return [back(low), back(high), logarithmic];
  }

  /** @type {(field: Field, values: Value[]) => Generator<void, Drawing>} */
  *computed(field, values) {
    const { target, point } = this;
    const present = columnsOfRows(
      this.fields.map(({ input }) => input),
      [this.fields.map(({ reading }) => reading.value)],
    );
    const [outcomes, beyond] = [/** @type {Outcome[]} */ ([]), /** @type {boolean[]} */ ([])];
    yield* this.job.inParts(values.length, (start, end) => {
      const outputs = this.model.evaluate(
        { ...present, [field.input.name]: values.slice(start, end) },
        outputsOfTarget(target, []),
      );
      for (let row = 0; row < end - start; row++) {
        outcomes.push(outcomeAt(target.model, outputs, row));
        beyond.push(reasonsAt(target.reasons, outputs, row).length > 0);
      }
    });
    const line = (/** @type {"predicted" | "lower" | "upper" | "scores"} */ key, at = point) =>
      outcomes.map((one) => one[key][at] ?? NaN);
    const { categories, range } = field.input;
    const now = values.indexOf(field.reading.value);
    return {
      x: values.map((value, at) => (categories ? at : Number(value))),
      series: target.classes
        ? drawnClasses(target).map((at) => ({ y: line("scores", at) }))
        : [{ y: line("predicted"), lower: line("lower"), upper: line("upper") }],
      names: categories
        ? values.map((value) => categories.find((one) => one.value === value)?.label ?? String(value))
        : undefined,
      beyond,
      dates: field.input.date,
      caption: target.unused.includes(field.input.name) ? "Not used by this model" : undefined,
      tested: categories ? null : range,
      now: now < 0 ? undefined : now,
      threshold: target.threshold?.value,
    };
  }

  /** @type {(field: Field, values: Value[], drawing: Drawing, ends: Scale) => void} */
  draw(field, values, drawing, ends) {
    const { classes, label } = this.target;
    const { x, tested, series } = drawing;
    const y = series[0].y.filter(
      (value, at) => Number.isFinite(value) && (!tested || (tested[0] <= x[at] && x[at] <= tested[1])),
    );
    const what = classes ? `The score of ${classes[drawnClasses(this.target)[0]].label}` : label;
    const span = `lies between ${shortNumber(Math.min(...y), 3)} and ${shortNumber(Math.max(...y), 3)}`;
    const plot = new Plot(drawing, ends);
    field.plot.replaceChildren(
      plot.picture(
        `${what} ${y.length ? span : "has no value"} over the tested values of ${field.input.label}. ${drawing.caption ?? ""}`.trim(),
      ),
    );
    field.plot.classList.remove("stale");
    this.shown.set(field, { plot, values });
  }
}
