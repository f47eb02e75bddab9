// What the page says of the present case: a card for each target, and the derived columns.

const CURVE_SIZE = { width: 310, height: 190 };

/** @param {Score} score */
function scoreText({ metric, unit, value, low, high, level }) {
  const [middle, ...ends] = roundedAlike(value, low ?? NaN, high ?? NaN);
  const interval = low === null || high === null ? "" : ` (${percent(level)} interval ${ends.join(" to ")})`;
  return `${metric} ${middle}${unit && unit !== "%" ? " " : ""}${unit ?? ""}${interval}`;
}

/** A number, a class, or a curve's peak. @type {(target: Target, outcome: Outcome) => {value: string, interval: string, where: string}} */
function wordsFor({ classes, curve }, { predicted, lower, upper, refusals }) {
  if (refusals.length) return { value: "no value", interval: "", where: "" };
  if (classes) return { value: classes[predicted[0]].label, interval: "", where: "" };
  const at = predicted.reduce((best, y, k) => (Math.abs(y) > Math.abs(predicted[best]) ? k : best), 0);
  const [value, ...ends] = roundedAlike(predicted[at], lower[at], upper[at]);
  const where = curve
    ? `Peak: the ${predicted[at] < 0 ? "lowest" : "highest"} ${curve.y}, at ${curve.label} = ${shortNumber(curve.x[at])} ${curve.unit ?? ""}`.trim()
    : "";
  return { value, interval: Number.isFinite(lower[at] + upper[at]) ? ends.join(" to ") : "", where };
}

/** @type {(target: Target, outcome: Outcome) => Child[]} */
function classScores({ classes, threshold }, { predicted, scores }) {
  if (!classes || !scores.length) return [];
  const shares = scores.every((score) => score >= 0 && score <= 1);
  // A score must not look equal to the threshold that it misses.
  let places = 3;
  while (threshold && places < 8 && scores[threshold.positive] < threshold.value) {
    if (scores[threshold.positive].toFixed(places) !== threshold.value.toFixed(places)) break;
    places++;
  }
  const rows = classes.map(({ label }, at) => {
    const bar = svg(
      "svg",
      { viewBox: "0 0 100 12", preserveAspectRatio: "none", class: "series", "aria-hidden": "true" },
      svg("path", { class: "untested", d: "M0 2H100V10H0Z" }),
      svg("path", {
        class: at === predicted[0] ? "bar-chosen" : "bar-other",
        d: `M0 2H${100 * scores[at]}V10H0Z`,
      }),
      threshold?.positive === at && svg("path", { class: "now", d: `M${100 * threshold.value} 0V12` }),
    );
    return html(
      "tr",
      { class: at === predicted[0] ? "chosen" : "" },
      html("th", { scope: "row" }, ...breakable(label)),
      shares && html("td", { class: "share" }, bar),
      html("td", { class: "number" }, typeset(scores[at].toFixed(places))),
    );
  });
  const outscored = scores.some((score) => score > scores[predicted[0]]);
  const rule =
    threshold &&
    `\`${classes[threshold.positive].label}\` is predicted when its score is at least ${typeset(threshold.value.toFixed(places))}. ${threshold.origin}`;
  return [
    html("table", {}, html("caption", {}, "Scores"), html("tbody", {}, ...rows)),
    (rule || outscored) &&
      html(
        "p",
        { class: "quiet" },
        prose(rule || "This model's rule for the class can pass over the highest score, as it does here."),
      ),
  ];
}

/** @type {(target: Target, outcome: Outcome, formulas: Outcome[]) => Child[]} */
function curvePicture(target, { predicted, lower, upper }, formulas) {
  if (!target.curve || !predicted.length) return [];
  const others = formulas.map((one) => one.predicted);
  const series = [{ y: predicted, lower, upper }, ...others.map((y) => ({ y }))];
  const plot = new Plot(
    { x: target.curve.x, series },
    extentOf([predicted, lower, upper, ...others].flat()),
    CURVE_SIZE,
  );
  const key = [target.model, ...target.formulas].map(({ label }, at) => keyEntry("line", label, at));
  if (lower.length) key.push(keyEntry("band", `${percent(target.level)} band, point by point`));
  const yAxis = withUnit({ ...target, label: target.curve.y });
  return [
    html(
      "div",
      { class: "quiet axis-y" },
      ...breakable(target.curve.y),
      unitAfter({ ...target, label: target.curve.y }),
    ),
    plot.picture(`${yAxis} against ${withUnit(target.curve)}`),
    html("div", { class: "quiet axis" }, ...breakable(target.curve.label), unitAfter(target.curve)),
    key.length > 1 && html("div", { class: "key" }, ...key),
  ];
}

/** @type {(target: Target, outcomes: Outcome[]) => Child} */
function formulaTable(target, outcomes) {
  const rows = target.formulas.map(({ label, score }, at) => {
    const { refusals } = outcomes[at];
    const unit = target.unit && !target.classes && !refusals.length ? ` ${target.unit}` : "";
    const aside = refusals[0] ?? (score && `Test ${scoreText({ ...score, low: null, high: null })}`);
    return html(
      "tr",
      {},
      html(
        "th",
        { scope: "row" },
        ...breakable(label),
        aside && html("div", { class: "quiet" }, prose(aside)),
      ),
      html(
        "td",
        { class: target.classes ? "chosen" : "number chosen" },
        wordsFor(target, outcomes[at]).value + unit,
      ),
    );
  });
  const caption = html(
    "caption",
    {},
    target.curve ? "Peaks by the study's formulas" : "By the study's formulas",
  );
  return rows.length > 0 && html("table", {}, caption, html("tbody", {}, ...rows));
}

/** @type {(target: Target, outputs: Outputs) => {card: HTMLElement, summary: HTMLElement}} */
function targetCard(target, outputs) {
  const { model, label, classes } = target;
  const outcome = outcomeAt(model, outputs, 0);
  const formulas = target.formulas.map((formula) => outcomeAt(formula, outputs, 0));
  const reasons = reasonsAt(target.reasons, outputs, 0);
  const refused = outcome.refusals.length > 0;
  const { value, interval, where } = wordsFor(target, outcome);
  const unit = target.unit && !classes && !refused ? ` ${target.unit}` : "";
  const level = `${percent(target.level)} ${target.curve ? "band at that point" : "interval"}`;
  const lacking =
    !refused && !classes && !interval && `No interval${target.no_interval ? `: ${target.no_interval}` : ""}.`;
  const card = html(
    "div",
    { class: refused || reasons.length ? "target outside" : "target" },
    html(
      "div",
      {},
      html("h3", {}, ...breakable(label), nameBehind(target)),
      where && html("div", { class: "quiet" }, where),
      html(
        "div",
        { class: classes || refused ? "value words" : "value" },
        ...breakable(value),
        unit && html("span", { class: "unit" }, unit),
      ),
      interval && html("div", { class: "interval" }, `${level}: `, html("strong", {}, interval), unit),
      lacking && html("div", { class: "quiet" }, prose(lacking)),
      target.doubt && html("div", { class: "warning doubt" }, prose(target.doubt)),
      refused &&
        notice(
          "failure",
          "The model cannot take these inputs.",
          outcome.refusals.map((text) => text.replace(/^no prediction: /, "")),
        ),
      reasons.length > 0 &&
        notice(
          "warning",
          `Out of domain.${refused ? "" : " The study's tests do not support this prediction."}`,
          reasons,
        ),
      !refused &&
        !reasons.length &&
        html("p", { class: "inside" }, "✓ Within the domain of the study's rows"),
      html(
        "p",
        { class: "quiet model" },
        "Model: ",
        ...breakable(model.label),
        ".",
        model.score && ` Test ${scoreText(model.score)}.`,
      ),
    ),
    html(
      "div",
      {},
      ...classScores(target, outcome),
      ...curvePicture(target, outcome, formulas),
      formulaTable(target, formulas),
    ),
  );
  const summary = html(
    "div",
    {},
    ...breakable(label),
    `${where && ", peak"}: `,
    html("strong", {}, value + unit),
    interval && ` (${interval})`,
    reasons.length > 0 &&
      html("em", {}, " Out of domain.", html("span", { class: "spoken" }, prose(` ${reasons.join("; ")}.`))),
  );
  return { card, summary };
}

/** @type {(derived: Derived, outputs: Outputs | null) => HTMLElement} */
function derivedEntry({ name, label, unit, definition, output, texts, date }, outputs) {
  const [value] = outputs ? vectorAt(outputs, output, 0) : [NaN];
  const shown = texts ? (texts[value] ?? "no value") : date ? dateText(value) : shortNumber(value);
  return html(
    "div",
    {},
    html("dt", {}, ...breakable(label), nameBehind({ name, label })),
    html("dd", {}, unit && Number.isFinite(value) ? `${shown} ${unit}` : shown),
    html("dd", { class: "quiet" }, prose(definition)),
  );
}

/** @type {(model: Model, contents: Contents, fields: Field[]) => void} */
function showCase(model, { inputs, targets, derived }, fields) {
  const bad = fields.filter(({ reading }) => reading.error);
  const names = [
    ...targets.flatMap((target) => outputsOfTarget(target)),
    ...derived.map(({ output }) => output),
  ];
  const outputs = bad.length
    ? null
    : model.evaluate(columnsOfRows(inputs, [fields.map(({ reading }) => reading.value)]), names);
  byId("derived")?.replaceChildren(...derived.map((one) => derivedEntry(one, outputs)));
  if (!outputs) {
    const errors = bad.map(({ input, reading }) => `${input.label}: ${reading.error}`);
    byId("targets").replaceChildren(
      notice("failure", "No prediction until the marked entries are corrected.", errors),
    );
    byId("summary").replaceChildren(`No prediction. ${errors[0]}`);
    return;
  }
  const shown = targets.map((target) => targetCard(target, outputs));
  const gaps = fields
    .filter(({ reading, input }) => reading.value === null && input.start !== null)
    .map(({ input }) => input.label);
  const answered = targets.every((target) => !outcomeAt(target.model, outputs, 0).refusals.length);
  const remark = gaps.length
    ? `Not given: ${quotedNames(gaps)}.${answered ? " A gap is treated as in training." : ""}`
    : "";
  byId("targets").replaceChildren(...shown.map(({ card }) => card));
  if (remark) byId("targets").prepend(html("div", { class: "warning gaps" }, prose(remark)));
  byId("summary").replaceChildren(...shown.map(({ summary }) => summary), prose(remark));
}

/** @param {Contents} contents */
function showFacts({ targets, facts, check }) {
  /** @type {(answer: Answer) => string} */
  const described = ({ label, description, score }) =>
    `\`${label}\`${description && `: ${description.replace(/\.$/, "")}`}.${score ? ` Test ${scoreText(score)}.` : ""}`;
  const ofModels = targets.flatMap(({ label, model, formulas, remarks }) => {
    const of = targets.length > 1 ? ` of ${label}` : "";
    return [
      [`Model${of}`, [described(model), ...remarks].join(" ")],
      ...formulas.map((one) => [`Formula${of}`, described(one)]),
    ];
  });
  const count = Math.max(...check.expected.map(({ values }) => values.length));
  const checked = [
    "Self-check",
    `On opening, this page matched specc's own predictions for ${count} ${count === 1 ? "row" : "rows"}.`,
  ];
  for (const [term, text] of [...ofModels, ...facts, checked])
    byId("facts").append(html("dt", {}, term), html("dd", {}, prose(text)));
}
