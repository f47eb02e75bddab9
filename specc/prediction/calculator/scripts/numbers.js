// Numbers as people type them, and as the page writes them.

/**
 * @typedef {"." | ","} DecimalMark
 * @typedef {object} Reading
 * @property {Value} value
 * @property {string} [error] Why the text has no value.
 * @property {string} [note] How it was read, where that could surprise.
 */

const GAP_MARKS = ["", "na", "n/a", "#n/a", "nan", "-"];

/** The number that a text is with this decimal mark, or NaN. @type {(text: string, mark: DecimalMark) => number} */
function numberWith(text, mark) {
  const plain = text
    .replace(/[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]/g, "")
    .replace(/[\uff01-\uff5e]/g, (sign) => sign.normalize("NFKC"))
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .replace(/\s/g, " ")
    .replace(
      / ?[×x*·] ?10(?:\^|(?=[⁺⁻⁰¹²³⁴-⁹]))(.*)/,
      (_, power) => `e${power.normalize("NFKC").replace("−", "-")}`,
    )
    // As in the study, 7% is 0.07. An exponent gives that very number, and a division need not.
    .replace(/ ?% *$/, "e-2")
    .trim();
  // Thousands count only in whole groups of three, so `1 2` and `1,2,3` are no numbers.
  const grouped = `[1-9]\\d{0,2}([ '’${mark === "." ? "," : "."}])\\d{3}(?:\\3\\d{3})*`;
  const found = plain.match(new RegExp(`^([+-]?) ?(${grouped}|\\d*)(?:[${mark}](\\d*))?( ?[eE][+-]?\\d+)?$`));
  if (!found || !(found[2] || found[4])) return NaN;
  const [, sign, whole, , fraction = "", power = ""] = found;
  return Number(`${sign}${whole.replace(/\D/g, "")}.${fraction}${power.trim()}`);
}

/** @param {string} text */
function isPercent(text) {
  return /[%％]\s*$/.test(text);
}

/** The decimal mark of these texts, if some allow only that one and none only the other. @param {string[]} texts */
function decimalMarkOf(texts) {
  /** @type {Set<DecimalMark>} */
  const marks = new Set();
  for (const text of texts.filter((one) => /[.,]/.test(one))) {
    const [point, comma] = [numberWith(text, "."), numberWith(text, ",")];
    if (Number.isNaN(point) !== Number.isNaN(comma)) marks.add(Number.isNaN(point) ? "," : ".");
  }
  return marks.size === 1 ? [...marks][0] : null;
}

/**
 * `1,250` is read only where the decimal mark is known. `1.250` has a decimal point, as the page's own
 * numbers do, and gets a note unless the tested range bears that out.
 * @param {string} text
 * @param {Input} input
 * @param {DecimalMark | null} mark
 * @returns {Reading}
 */
function readNumber(text, { unit, range }, mark) {
  if (unit?.includes("%") && isPercent(text))
    return {
      value: null,
      error: `Leave out the % sign: the column is in ${unit}, and the study reads 1% as 0.01.`,
    };
  const bare = unit && /^\D/.test(unit) && text.endsWith(unit) ? text.slice(0, -unit.length) : text;
  const [point, comma] = [numberWith(bare, "."), numberWith(bare, ",")];
  const value = Number.isNaN(point) || (mark === "," && !Number.isNaN(comma)) ? comma : point;
  if (Number.isNaN(value)) return { value: null, error: "This is not a number." };
  if (!Number.isFinite(value)) return { value: null, error: "This number is too large." };
  if (Number.isNaN(point) || Number.isNaN(comma) || point === comma) return { value };
  if (!mark && /[,，]/.test(bare))
    return { value: null, error: `This could be ${comma} or ${point}. Write one of those.` };
  const other = value === point ? comma : point;
  const tested = (/** @type {number} */ x) => range !== null && range[0] <= x && x <= range[1];
  return tested(value) && !tested(other) ? { value } : { value, note: `Read as ${value}, not ${other}.` };
}

/** Thousands are parted by a thin space, which no reader takes for a decimal mark. @param {string} digits */
function typeset(digits) {
  const grouped = digits.replace(/^-?\d{5,}/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, "\u202f"));
  return grouped
    .replace(/^-(?=[0.]*$)/, "")
    .replace("e+", "e")
    .replaceAll("-", "−");
}

/** Without trailing zeros. @param {number} value */
function shortNumber(value, digits = 4) {
  if (!Number.isFinite(value)) return "no value";
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4))
    return typeset(Number(value.toPrecision(digits)).toExponential());
  return typeset(String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits))));
}

/**
 * A value and its bounds, to the same place: three digits of the value, or more if the bounds are close.
 * @param {number[]} values
 */
function roundedAlike(...values) {
  const [value, low = NaN, high = NaN] = values;
  const size = Math.max(Math.abs(value), (high - low) / 10 || 0);
  if (!(size >= 1e-4 && size < 1e9)) return values.map((one) => shortNumber(one, 3));
  const placesFor = (/** @type {number} */ x, /** @type {number} */ digits) =>
    digits - 1 - Math.floor(Math.log10(x));
  const places = Math.min(
    Math.max(placesFor(size, 3), high > low ? placesFor(high - low, 2) : 0),
    placesFor(size, 7),
  );
  return values.map((one) => (Number.isFinite(one) ? typeset(one.toFixed(Math.max(places, 0))) : "no value"));
}

/** @param {number} share */
function percent(share) {
  return `${shortNumber(100 * share)}%`;
}

/** The least of 1, 2 and 5 times a power of ten that is not below `size`. @param {number} size */
function roundStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([1, 2, 5].find((factor) => factor * power >= size) ?? 10);
}

/** Without the last bits that arithmetic leaves, as in 0.30000000000000004. @type {(value: number, step: number) => number} */
function snapped(value, step) {
  return Number((Math.round(value / step) * step).toPrecision(14));
}
