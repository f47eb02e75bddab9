// What a typed or pasted text means for an input. Spellings follow specc/data/cells/spellings.py.

/** Upper case first, so that ß meets ss as it does in Python's casefold. @param {string} text */
function caseless(text) {
  return text.toUpperCase().toLowerCase();
}

/** What all spellings of a header have in common. @param {string} text */
function looseHeader(text) {
  return caseless(text.normalize("NFKC")).replace(/\s/g, "");
}

/** What all spellings of a category have in common. @param {string} text */
function foldedCategory(text) {
  const bare = text
    .replace(/[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]/g, "")
    .replace(/(\d)(?=[²³¹⁰-⁻])/g, "$1^")
    .replace(/(\d)(?=[₀-₋])/g, "$1_")
    .replace(/(\d)(?=[¼-¾⅐-⅞])/g, "$1 ")
    .normalize("NFKC")
    .trim()
    .replace(/\s+/g, " ")
    .replace(/(?<!\d) | (?!\d)/g, "")
    .replace(/^(-?\d+)(\.0+|,00?)$/, "$1");
  return caseless(bare);
}

/** A text that fits several categories, or none, stays as it is. @type {(text: string, input: Input) => Value} */
function categoryOf(text, { categories, exact }) {
  if (!categories || categories.some(({ value }) => value === text)) return text;
  const key = foldedCategory(text);
  const spelled = exact ? [] : categories.filter(({ value }) => foldedCategory(String(value)) === key);
  const fitting = spelled.length ? spelled : categories.filter(({ label }) => label === text);
  return fitting.length === 1 ? fitting[0].value : text;
}

/**
 * @param {string} entry
 * @param {Input} input
 * @param {string[]} missing The study's own marks for a gap.
 * @param {DecimalMark | null} mark
 * @returns {Reading}
 */
function readEntry(entry, input, missing, mark = null) {
  const text = entry.trim();
  if (!text || missing.some((one) => one.trim() === text)) return { value: null };
  if (input.type === "text") return { value: categoryOf(text, input) };
  if (GAP_MARKS.includes(text.toLowerCase())) return { value: null };
  const reading = input.date ? readDate(text, input) : readNumber(text, input, mark);
  const labelled = reading.error && input.categories?.find(({ label }) => caseless(label) === caseless(text));
  if (labelled) return { value: labelled.value };
  if (input.date) return reading;
  // A mark such as -999 is a gap in any spelling.
  return missing.some((one) => numberWith(one, ".") === reading.value) ? { value: null } : reading;
}

/** A value as it would be typed. @type {(value: Value, input: Input) => Value} */
function entryOf(value, { date }) {
  return date && typeof value === "number" ? dateText(value) : value;
}
