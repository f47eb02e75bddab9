// Text from a spreadsheet as rows of inputs, and rows as text that is safe in a spreadsheet.

/**
 * @typedef {object} Sheet
 * @property {string[]} header
 * @property {string[][]} rows
 * @property {Input[]} inputs The page's own, and then the optional ones that the header names.
 * @property {string} separator
 * @property {number[]} places For each input, its column, or -1 if it has none.
 * @property {boolean} headed Whether the text began with the header.
 */

/** What the user can mend in the pasted text. */
class SheetError extends Error {}

/** @type {(text: string, separator: string) => string[][]} */
function splitCells(text, separator) {
  const cell = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${separator}\\n]*))(${separator}|\\n|$)`, "y");
  const rows = [/** @type {string[]} */ ([])];
  for (let found = cell.exec(text); found; found = found[3] ? cell.exec(text) : null) {
    rows[rows.length - 1].push(found[1]?.replaceAll('""', '"') ?? found[2]);
    if (found[3] === "\n") rows.push([]);
  }
  return rows;
}

/** The columns of each input. A name comes before a header or label, and a close spelling last. @type {(header: string[], inputs: Input[]) => number[][]} */
function columnsNamed(header, inputs) {
  const found = inputs.map(() => /** @type {number[]} */ ([]));
  /** @type {((input: Input) => string[])[]} */
  const kinds = [
    ({ name }) => [name],
    ({ aliases }) => aliases,
    (input) => [input.label, withUnit(input), `${input.label} [${input.unit}]`],
  ];
  for (const key of [(/** @type {string} */ text) => text.trim(), looseHeader]) {
    const keys = header.map(key);
    for (const namesOf of kinds) {
      const taken = new Set(found.flat());
      inputs.forEach((input, at) => {
        const names = namesOf(input).map(key);
        if (!found[at].length)
          found[at] = keys.flatMap((text, place) =>
            names.includes(text) && !taken.has(place) ? [place] : [],
          );
      });
    }
  }
  return found;
}

/** @type {(pasted: string, inputs: Input[], optional?: Input[]) => Sheet} */
function readSheet(pasted, inputs, optional = []) {
  const lines = pasted.replace(/\r\n?/g, "\n").replace(/^\ufeff/, "");
  const text = lines.replace(/^\n+|\n+$/g, "");
  const firstLine = text.replace(/"[^"]*"/g, "").split("\n", 1)[0];
  // In a single column, a comma is a decimal mark or part of a category.
  const commas = splitCells(firstLine, ",")[0];
  const parted = commas.length > 1 && (inputs.length > 1 || columnsNamed(commas, inputs)[0].length > 0);
  const whole = columnsNamed([firstLine], inputs).some((places) => places.length);
  const separator =
    firstLine.includes("\t") || whole ? "\t" : firstLine.includes(";") ? ";" : parted ? "," : "\t";
  const [first, ...others] = splitCells(text, separator);
  const named = columnsNamed(first, inputs);
  // A category may be spelled like an input, as `steel` is beside a column `steel`.
  const couldBeData =
    first.length === inputs.length &&
    first.every((cell, at) => {
      const { value, error } = readEntry(cell, inputs[at], [], ".");
      return inputs[at].type === "number"
        ? !error
        : value === null || inputs[at].categories?.some((one) => one.value === value);
    });
  if (named.some((places) => places.length) && !couldBeData) {
    const further = columnsNamed(first, [...inputs, ...optional]).slice(inputs.length);
    const all = [...inputs, ...optional.filter((_, at) => further[at].length)];
    const found = columnsNamed(first, all);
    const twice = all.filter((_, at) => found[at].length > 1).map(({ label }) => label);
    if (twice.length)
      throw new SheetError(
        `More than one column could be ${quotedNames(twice)}. Remove or rename the others.`,
      );
    const places = found.map(([place = -1]) => place);
    const shared = all.filter(
      (_, at) => places[at] >= 0 && places.indexOf(places[at]) !== places.lastIndexOf(places[at]),
    );
    if (shared.length)
      throw new SheetError(
        `One column could be any of ${quotedNames(shared.map(({ name }) => name))}. Give each its exact name.`,
      );
    return { header: first, rows: others, inputs: all, separator, places, headed: true };
  }
  // Under a header of other names, the columns may well be in another order or in other units.
  const numeric = first.filter((_, at) => inputs[at]?.type === "number" && !inputs[at].categories);
  if (
    numeric.length > 1 &&
    numeric.every((cell) => /^\s*\p{L}/u.test(cell) && !GAP_MARKS.includes(cell.trim().toLowerCase()))
  ) {
    throw new SheetError(
      `The first row looks like a header, but names none of ${quotedNames(inputs.map(({ name }) => name))}.`,
    );
  }
  // Empty rows count, so that the predictions line up with the spreadsheet's rows.
  const empty = Array.from({ length: lines.search(/[^\n]/) }, () => [""]);
  const [header, rows] = [inputs.map(({ name }) => name), [...empty, first, ...others]];
  if (!rows.some((row) => row.length === inputs.length)) {
    throw new SheetError(
      `The first row names no input, and no row has one cell for each of ${quotedNames(header)}.`,
    );
  }
  return { header, rows, inputs, separator, places: inputs.map((_, at) => at), headed: false };
}

/** As in `specc predict`: the inputs' cells decide, then the study's file, then other cells. @type {(sheet: Sheet, commaInStudy: boolean) => DecimalMark | null} */
function decimalMarkIn({ rows, inputs, places, separator }, commaInStudy) {
  const placesOf = (/** @type {string} */ type) => places.filter((_, at) => inputs[at].type === type);
  const [numeric, texts] = [placesOf("number"), placesOf("text")];
  const own = decimalMarkOf(rows.flatMap((row) => row.filter((_, at) => numeric.includes(at))));
  if (own || separator === ",") return own;
  return commaInStudy
    ? ","
    : decimalMarkOf(rows.flatMap((row) => row.filter((_, at) => !texts.includes(at))));
}

/** Repeats the cell above in each empty one, where the study does. @param {Sheet} sheet */
function fillDown({ rows, inputs, places }) {
  for (const place of places.filter((place, at) => place >= 0 && inputs[at].fill_down)) {
    let above = "";
    for (const row of rows.filter((row) => place < row.length && row.join("").trim()))
      above = row[place] = row[place].trim() ? row[place] : above;
  }
}

/** For each input, whether its column has a cell such as `50%`. @param {Sheet} sheet */
function inPercent({ rows, inputs, places }) {
  return inputs.map(
    ({ type, unit }, at) =>
      type === "number" && !unit?.includes("%") && rows.some((row) => isPercent(row[places[at]] ?? "")),
  );
}

/** Text that a spreadsheet would run gets a `'` in front, as in specc/warehouse/formats.py. @type {(value: Value | boolean, comma: boolean) => string} */
function csvCell(value, comma) {
  if (typeof value === "number") return comma ? String(value).replace(".", ",") : String(value);
  const text = String(value ?? "");
  const formula =
    /^\s*[=+\-@]/.test(text) &&
    !/^\s*[+-](\d*\.?\d+([eE][+-]?\d+)?)?$/.test(comma ? text.replace(",", ".") : text);
  const safe = formula ? `'${text}` : text;
  // Some spreadsheets part cells at a semicolon or a tab.
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** Without the byte order mark, Excel would not read it as UTF-8. Beside decimal commas, it expects semicolons. @type {(rows: (Value | boolean)[][], comma: boolean) => Blob} */
function csvFile(rows, comma) {
  return new Blob(
    ["\ufeff", ...rows.map((row) => `${row.map((cell) => csvCell(cell, comma)).join(comma ? ";" : ",")}\n`)],
    { type: "text/csv" },
  );
}

/** @param {string[]} cells */
function tabbedLine(cells) {
  return cells.map((cell) => (/["\t\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join("\t");
}
