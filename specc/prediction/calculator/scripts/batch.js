// Predicts pasted rows, under the column names of `specc predict`.

/**
 * @typedef {object} BatchRow
 * @property {Reading[]} cells One for each column. A cell that has an error keeps its text.
 * @property {string[]} errors
 * @property {(Value | boolean)[][]} lines Its predictions: one line, or one for each point of a curve.
 * @property {boolean} refused
 * @property {boolean} outside
 */

const MOST_SHOWN_LINES = 200;

/** @type {(target: Target) => string[]} */
function predictedColumns({ curve, classes, formulas }) {
  const beside = classes ? classes.map(({ value }) => `score_${value}`) : ["lower", "upper"];
  return [
    ...(curve ? ["x"] : []),
    "predicted",
    ...beside,
    "in_domain",
    "reason",
    ...formulas.map(({ name }) => `formula_${name}`),
  ];
}

/** The cells under those columns, at one point of a curve. @type {(target: Target, outcomes: Outcome[], reasons: string[], point: number) => (Value | boolean)[]} */
function predictedCells({ curve, classes }, [model, ...formulas], reasons, point) {
  const at = curve ? point : 0;
  const number = (/** @type {number} */ value) => (Number.isFinite(value) ? value : null);
  const predicted = (/** @type {Outcome} */ one) =>
    classes ? (classes[one.predicted[0]]?.value ?? null) : number(one.predicted[at]);
  const beside = classes ? classes.map((_, k) => model.scores[k]) : [model.lower[at], model.upper[at]];
  const verdict = [!reasons.length, reasons.join("; ") || null];
  return [
    ...(curve ? [number(curve.x[at])] : []),
    predicted(model),
    ...beside.map(number),
    ...verdict,
    ...formulas.map(predicted),
  ];
}

class Batch {
  /**
   * @param {Model} model
   * @param {Contents} contents
   * @param {Field[]} fields
   */
  constructor(model, contents, fields) {
    this.model = model;
    this.contents = contents;
    this.fields = fields;
    this.job = new SlicedJob();
    /** @type {(Value | boolean)[][]} */
    this.table = [];
    this.decimalComma = false;
    for (const id of ["pasted", "decimal", "fill"]) byId(id).addEventListener("input", () => this.update());
    byId("pasted").placeholder = tabbedLine(contents.inputs.map(({ name }) => name));
    byId("save").addEventListener("click", () => this.save());
    byId("add").addEventListener("click", () => this.addCase());
  }

  update() {
    byId("save").disabled = byId("batch-table").hidden = true;
    byId("batch").dataset.state = "working";
    this.job.start(this.steps());
  }

  *steps() {
    try {
      const text = byId("pasted").value;
      byId("batch-status").replaceChildren(text.trim() && html("p", { class: "quiet" }, "Predicting…"));
      if (text.trim()) yield* this.predicted(readSheet(text, this.contents.inputs, this.contents.optional));
    } catch (error) {
      if (!(error instanceof SheetError)) throw error;
      byId("batch-status").replaceChildren(
        notice("failure", "These rows cannot be predicted.", [error.message]),
      );
    }
    byId("batch").dataset.state = "done";
  }

  /** @param {Sheet} sheet */
  *predicted(sheet) {
    const { inputs, targets } = this.contents;
    const lacking = this.fields.filter((_, at) => sheet.places[at] < 0);
    const lackingNames = quotedNames(lacking.map(({ input }) => input.name));
    if (lacking.length && !byId("fill").checked) {
      throw new SheetError(
        `They have no column ${lackingNames}. Add what is lacking, or take it from the fields above.`,
      );
    }
    if (lacking.some(({ reading }) => reading.error))
      throw new SheetError("A field that they need has an entry to correct.");
    if (!sheet.rows.length) throw new SheetError("There is a header, but no row under it.");
    fillDown(sheet);
    const [mark, percents] = [this.markOf(sheet), inPercent(sheet)];
    // A row with too many cells keeps them all.
    const width = sheet.rows.reduce((most, row) => Math.max(most, row.length), sheet.header.length);
    const given = Array.from({ length: width }, (_, at) => sheet.header[at]?.trim() || `column_${at + 1}`);
    const places = sheet.places.map((place, at) =>
      place < 0 ? width + lacking.indexOf(this.fields[at]) : place,
    );
    /** @type {BatchRow[]} */
    const rows = [];
    yield* this.job.inParts(sheet.rows.length, (start, end) => {
      const part = sheet.rows
        .slice(start, end)
        .map((texts) => this.readRow(texts, sheet, width, mark, percents));
      for (const { cells } of part) cells.push(...lacking.map(({ reading }) => ({ value: reading.value })));
      this.predict(part, sheet.inputs, places);
      for (const row of part) {
        sheet.inputs.forEach((input, at) => {
          row.cells[places[at]].value = entryOf(row.cells[places[at]].value, input);
        });
        rows.push(row);
      }
    });
    const outputs = targets.flatMap((target) =>
      predictedColumns(target).map((name) =>
        targets.length > 1 || this.contents.prefixed ? `${target.name}_${name}` : name,
      ),
    );
    /** @type {string[]} */
    const header = [];
    for (let name of [...given, ...lacking.map(({ input }) => input.name)]) {
      while (outputs.includes(name) || header.includes(name)) name += "_given";
      header.push(name);
    }
    this.decimalComma = mark === ",";
    this.table = [
      [...header, ...outputs],
      ...rows.flatMap(({ cells, lines }) =>
        lines.map((line) => [...cells.map(({ value }) => value), ...line]),
      ),
    ];
    const passed = given.filter((_, at) => !places.includes(at));
    const gaps = inputs.filter((_, at) =>
      rows.some(({ cells, refused }) => !refused && cells[places[at]].value === null),
    );
    const noted = rows.flatMap(({ cells }, at) =>
      cells.flatMap(({ note }, place) => (note ? [`Row ${at + 1}, \`${header[place]}\`: ${note}`] : [])),
    );
    const remarks = [
      !sheet.headed && "There is no header, so the columns are taken in the order of the inputs.",
      mark === "," && "Numbers are read and saved with a decimal comma.",
      lacking.length > 0 && `From the fields above: ${lackingNames}.`,
      passed.length > 0 && `Passed on, and not used: ${quotedNames(passed)}.`,
      gaps.length > 0 && `Gaps in ${quotedNames(gaps.map(({ name }) => name))} are treated as in training.`,
      this.table.length - 1 > MOST_SHOWN_LINES &&
        `The first ${MOST_SHOWN_LINES} lines are shown, and all are saved.`,
    ];
    this.showStatus(rows, remarks.filter(Boolean).join(" "), noted);
    this.showTable(header, outputs, rows);
  }

  /** @type {(sheet: Sheet) => DecimalMark | null} */
  markOf(sheet) {
    return byId("decimal").value || decimalMarkIn(sheet, this.contents.decimal_comma);
  }

  /** @type {(texts: string[], sheet: Sheet, width: number, mark: DecimalMark | null, percents: boolean[]) => BatchRow} */
  readRow(texts, { header, inputs, places }, width, mark, percents) {
    const { missing } = this.contents;
    /** @type {Reading[]} */
    const cells = Array.from({ length: width }, (_, at) => ({ value: texts[at] ?? null }));
    const errors = [];
    if (texts.length === header.length) {
      inputs.forEach((input, at) => {
        if (places[at] < 0) return;
        const reading = readEntry(texts[places[at]], input, missing, mark);
        if (percents[at] && reading.value && !isPercent(texts[places[at]]))
          reading.error = "It has no %, unlike other cells of its column. Write all alike.";
        cells[places[at]] = reading.error ? { ...reading, value: texts[places[at]] } : reading;
        if (reading.error)
          errors.push(`\`${header[places[at]].trim()}\` is “${texts[places[at]]}”. ${reading.error}`);
      });
    } else if (texts.join("").trim()) errors.push(`the row has ${texts.length} cells, not ${header.length}`);
    else errors.push("the row is empty");
    return { cells, errors, lines: [], refused: false, outside: false };
  }

  /** @type {(rows: BatchRow[], inputs: Input[], places: number[]) => void} */
  predict(rows, inputs, places) {
    const targets = testedOn(this.contents.targets, inputs);
    const values = rows.map(({ cells, errors }) =>
      places.map((place, at) => (errors.length ? inputs[at].start : cells[place].value)),
    );
    const outputs = this.model.evaluate(
      columnsOfRows(inputs, values),
      targets.flatMap((target) => outputsOfTarget(target)),
    );
    const points = Math.max(...targets.map(({ curve }) => curve?.x.length ?? 1));
    rows.forEach((row, at) => {
      const unread = {
        predicted: [],
        lower: [],
        upper: [],
        scores: [],
        refusals: row.errors.map((error) => `no prediction: ${error}`),
      };
      row.lines = Array.from({ length: points }, () => []);
      for (const target of targets) {
        const outcomes = [target.model, ...target.formulas].map((answer) =>
          row.errors.length ? unread : outcomeAt(answer, outputs, at),
        );
        const reasons = [
          ...outcomes[0].refusals,
          ...(row.errors.length ? [] : reasonsAt(target.reasons, outputs, at)),
        ];
        row.refused ||= outcomes[0].refusals.length > 0;
        row.outside ||= reasons.length > 0;
        row.lines = row.lines.map((line, k) => [...line, ...predictedCells(target, outcomes, reasons, k)]);
      }
    });
  }

  /** @type {(rows: BatchRow[], remarks: string, noted: string[]) => void} */
  showStatus(rows, remarks, noted) {
    const refused = rows.filter((row) => row.refused).length;
    const outside = rows.filter((row) => row.outside && !row.refused).length;
    const counts = `${rows.length} ${rows.length === 1 ? "row" : "rows"}: ${rows.length - refused - outside} in domain, ${outside} out of domain`;
    const errors = rows.flatMap((row, at) => row.errors.map((error) => `Row ${at + 1}: ${error}`));
    const some = (/** @type {string[]} */ items) =>
      items.length > 6 ? [...items.slice(0, 5), `and ${items.length - 5} more`] : items;
    byId("batch-status").replaceChildren(
      html(
        "p",
        {},
        html("strong", {}, `${counts}${refused ? `, ${refused} without a prediction` : ""}. `),
        html("span", { class: "quiet" }, prose(remarks)),
      ),
      errors.length
        ? notice("failure", "Some rows cannot be read. They are kept, without a prediction.", some(errors))
        : "",
      noted.length ? notice("warning", "Check the decimal mark.", some(noted)) : "",
    );
  }

  /** @type {(header: string[], outputs: string[], rows: BatchRow[]) => void} */
  showTable(header, outputs, rows) {
    const body = html("tbody");
    for (const [at, { cells, lines, outside }] of rows.slice(0, MOST_SHOWN_LINES).entries()) {
      for (const line of lines.slice(0, MOST_SHOWN_LINES - body.childElementCount)) {
        const given = cells.map(({ value, error }) =>
          html(
            "td",
            error ? { class: "bad", title: error } : { class: typeof value === "number" ? "number" : "" },
            String(value ?? ""),
          ),
        );
        const found = line.map((value) =>
          typeof value === "number"
            ? html("td", { class: "output number" }, shortNumber(value))
            : html("td", { class: "output" }, prose(String(value ?? ""))),
        );
        body.append(
          html(
            "tr",
            { class: outside ? "outside" : "" },
            html("th", { scope: "row" }, String(at + 1)),
            ...given,
            ...found,
          ),
        );
      }
    }
    const isNumber = (/** @type {number} */ at) => this.table.some((line) => typeof line[at] === "number");
    const headings = ["row", ...header, ...outputs].map((name, at) =>
      html("th", { scope: "col", class: isNumber(at - 1) ? "number" : "" }, name),
    );
    byId("batch-table").replaceChildren(
      html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body),
    );
    byId("save").disabled = byId("batch-table").hidden = false;
  }

  /** Writes the fields as one more row, under the columns that are there. */
  addCase() {
    const box = byId("pasted");
    const { inputs } = this.contents;
    try {
      const sheet = readSheet(box.value.trim() ? box.value : box.placeholder, inputs);
      const lacking = inputs.filter((_, at) => sheet.places[at] < 0).map(({ name }) => name);
      if (lacking.length) throw new SheetError(`The rows have no column ${quotedNames(lacking)}.`);
      const [mark, percents] = [this.markOf(sheet), inPercent(sheet)];
      const added = sheet.header.map((_, place) => {
        const at = sheet.places.indexOf(place);
        const field = this.fields[at];
        if (typeof field?.reading.value !== "number") return field?.control.value ?? "";
        const { value } = field.reading;
        const text = percents[at] ? `${Number((100 * value).toPrecision(15))}%` : entryOf(value, field.input);
        return String(text).replace(".", mark ?? ".");
      });
      box.value = [...(sheet.headed ? [sheet.header] : []), ...sheet.rows, added].map(tabbedLine).join("\n");
      this.update();
    } catch (error) {
      if (!(error instanceof SheetError)) throw error;
      byId("batch-status").replaceChildren(notice("failure", "The case cannot be added.", [error.message]));
    }
  }

  save() {
    const href = URL.createObjectURL(csvFile(this.table, this.decimalComma));
    html("a", { href, download: "predicted.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
