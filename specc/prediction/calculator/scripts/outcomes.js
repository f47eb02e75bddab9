// What the graph says of rows, in the terms of the page's contents, and the check that it says what specc did.

/**
 * @typedef {Record<string, Evaluated>} Outputs
 * @typedef {object} Outcome One answer for one row. Its numbers are empty if it is refused.
 * @property {number[]} predicted
 * @property {number[]} lower
 * @property {number[]} upper
 * @property {number[]} scores
 * @property {string[]} refusals
 */

/** @param {Answer} answer */
function outputsOfAnswer({ predicted, lower, upper, scores, refusals }) {
  return [predicted, lower, upper, scores, ...refusals.map(({ output }) => output)].filter(
    (name) => name !== null,
  );
}

/** @type {(target: Target, formulas?: Answer[]) => string[]} */
function outputsOfTarget(target, formulas = target.formulas) {
  const answers = [target.model, ...formulas].flatMap(outputsOfAnswer);
  return [...new Set([...answers, ...target.reasons.map(({ output }) => output)])];
}

/** With only the reasons that can be tested on these columns. @type {(targets: Target[], inputs: Input[]) => Target[]} */
function testedOn(targets, inputs) {
  const given = inputs.map(({ name }) => name);
  return targets.map((target) => ({
    ...target,
    reasons: target.reasons.filter(({ needs }) => needs.every((name) => given.includes(name))),
  }));
}

/** @type {(outputs: Outputs, name: string | null, row: number) => number[]} */
function vectorAt(outputs, name, row) {
  if (name === null) return [];
  const { values, width } = outputs[name];
  return Array.from(values.subarray(row * width, (row + 1) * width));
}

/** @type {(reasons: Reason[], outputs: Outputs, row: number) => string[]} */
function reasonsAt(reasons, outputs, row) {
  const holding = reasons.filter(
    ({ output, at }) => outputs[output].values[row * outputs[output].width + at] === 1,
  );
  return [...new Set(holding.map(({ text }) => text))];
}

/** @type {(answer: Answer, outputs: Outputs, row: number) => Outcome} */
function outcomeAt(answer, outputs, row) {
  const refusals = reasonsAt(answer.refusals, outputs, row);
  if (!refusals.length && !vectorAt(outputs, answer.predicted, row).every(Number.isFinite)) {
    refusals.push("no prediction: the result is not a finite number");
  }
  const names = [answer.predicted, answer.lower, answer.upper, answer.scores];
  const [predicted, lower, upper, scores] = names.map((name) =>
    refusals.length ? [] : vectorAt(outputs, name, row),
  );
  return { predicted, lower, upper, scores, refusals };
}

/** @type {(inputs: Input[], rows: Value[][]) => Columns} */
function columnsOfRows(inputs, rows) {
  return Object.fromEntries(inputs.map(({ name }, at) => [name, rows.map((row) => row[at])]));
}

/** Throws unless the graph gives specc's own numbers for the rows that the page carries. @type {(model: Model, check: Check) => void} */
function checkModel(model, { rows, expected }) {
  if (!expected.some(({ values }) => values.some(Boolean))) throw new Error("It carries no row to check.");
  const outputs = model.evaluate(rows, [...new Set(expected.map(({ output }) => output))]);
  for (const { output, values, relative, absolute } of expected) {
    values.forEach((wanted, row) => {
      const found = vectorAt(outputs, output, row);
      const agrees = (/** @type {number | null} */ value, /** @type {number} */ at) =>
        value === null
          ? !Number.isFinite(found[at])
          : Math.abs(found[at] - value) <= relative * Math.abs(value) + absolute;
      if (wanted && !(wanted.length === found.length && wanted.every(agrees))) {
        throw new Error(`Its \`${output}\` differs from specc's own in one of the rows that it carries.`);
      }
    });
  }
}
