// The field of one input, and the address that keeps all of them.

class Field {
  /**
   * @param {Input} input
   * @param {number} at
   * @param {string[]} missing
   * @param {() => void} changed
   */
  constructor(input, at, missing, changed) {
    this.input = input;
    this.missing = missing;
    // A tested value may be a quotient with 17 digits, which nobody would type.
    const long = typeof input.start === "number" && !input.categories && String(input.start).length > 12;
    this.start = this.textOf(
      long && !input.whole && !input.date ? Number(Number(input.start).toPrecision(6)) : input.start,
    );
    /** @type {Reading} */
    this.reading = { value: input.start };
    const named = { id: `input-${at}`, "aria-describedby": `hint-${at}`, autocomplete: "off" };
    const options = input.categories?.map(({ value, label }) => html("option", { value }, label));
    // A phone's number pad may lack the minus sign.
    const inputmode = input.range && input.range[0] >= 0 && !input.date ? "decimal" : "text";
    this.control = options
      ? html("select", named, ...options, html("option", { value: "" }, "(not given)"))
      : html("input", { ...named, type: "text", inputmode, spellcheck: "false" });
    this.message = html("div", { class: "message" });
    this.plot = html("div", { class: "profile" });
    this.plot.hidden = !(input.range || input.categories?.length);
    const unit = unitAfter(input) && html("span", { class: "quiet" }, unitAfter(input));
    this.element = html(
      "div",
      { class: "field" },
      html("label", { for: named.id }, ...breakable(input.label), unit, nameBehind(input)),
      this.control,
      html("div", { class: "hint", id: `hint-${at}` }, html("div", {}, this.tested()), this.message),
      this.plot,
    );
    this.element.addEventListener("input", changed);
    this.element.addEventListener("keydown", (event) => {
      const steps = event.key === "ArrowUp" ? 1 : event.key === "ArrowDown" ? -1 : 0;
      if (!steps || options || this.reading.error || !input.range) return;
      event.preventDefault();
      const { value } = this.reading;
      const moved = Number((Number(value) + steps * this.step() * (event.shiftKey ? 10 : 1)).toPrecision(14));
      // An empty field first gets a tested value.
      this.write(value === null ? this.start || this.textOf(input.range[0]) : this.textOf(moved));
      changed();
    });
  }

  /** What the control holds for a value. @param {Value} value */
  textOf(value) {
    return String((this.input.categories ? value : entryOf(value, this.input)) ?? "");
  }

  tested() {
    const { range, categories } = this.input;
    if (categories) return `${categories.length} tested ${categories.length === 1 ? "value" : "values"}`;
    if (!range) return "";
    const [low, high] = range.map((end) => (this.input.date ? dateText(end) : shortNumber(end, 6)));
    return low === high ? `Tested only at ${low}` : `Tested ${low} to ${high}`;
  }

  /** About a hundredth of the tested range. */
  step() {
    const [low, high] = this.input.range ?? [0, 0];
    const step = roundStep((high - low || Math.abs(high) || 1) / 200);
    return this.input.whole ? Math.max(step, 1) : step;
  }

  /** A list gains a value that it lacks, since an address may name a new category. @param {string} text */
  write(text) {
    this.control.value = text;
    if (this.control instanceof HTMLSelectElement && this.control.value !== text) {
      const { value, error } = readEntry(text, this.input, this.missing);
      const meant = error ? text : String(value ?? "");
      this.control.value = meant;
      if (this.control.selectedIndex < 0) this.control.add(new Option(`${meant} (new)`, meant, false, true));
    }
  }

  /** Reads the field, and marks it. */
  read() {
    const { input, control } = this;
    const listed = input.categories?.find(({ value }) => String(value) === control.value);
    this.reading = listed ? { value: listed.value } : readEntry(control.value, input, this.missing);
    const { value, error, note } = this.reading;
    const message = error ?? [note, this.caution(value, Boolean(listed))].filter(Boolean).join(" ");
    if (message !== this.message.textContent) this.message.textContent = message;
    control.setAttribute("aria-invalid", String(Boolean(error)));
    this.element.classList.toggle(
      "outside",
      !error && message !== "" && (value !== null || input.start !== null),
    );
  }

  /** @type {(value: Value, listed: boolean) => string} */
  caution(value, listed) {
    const { start, categories, range } = this.input;
    if (value === null) return start === null ? "A gap, as is typical." : "Left as a gap.";
    if (categories) return listed ? "" : "Never tested.";
    // An end counts as tested also in the six digits that are shown of it.
    if (!range || range.some((end) => Number(end.toPrecision(6)) === value)) return "";
    if (Number(value) < range[0]) return "Below the tested range.";
    return Number(value) > range[1] ? "Above the tested range." : "";
  }
}

/** The lists that choose what is plotted, by their keys in the address. The target's comes first. */
const PLOT_CHOICES = { ".plots": "plotted", ".at": "point" };

/** The address with every field as it is typed. The fragment is never sent to a server. @param {Field[]} fields */
function addressOf(fields) {
  const pairs = fields.map(({ input, control }) => [input.name, control.value]);
  for (const [key, id] of Object.entries(PLOT_CHOICES))
    if (!byId(`${id}-choice`).hidden) pairs.push([key, byId(id).value]);
  return `${location.href.split("#")[0]}#${new URLSearchParams(pairs)}`;
}

/** Fills the fields from the address, and says where it does not fit them. @param {Field[]} fields */
function readAddress(fields) {
  const given = new URLSearchParams(location.hash.slice(1));
  const names = fields.map(({ input }) => input.name);
  for (const field of fields) field.write(given.get(field.input.name) ?? field.start);
  const unknown = [...given.keys()].filter(
    (name) => !names.includes(name) && !Object.hasOwn(PLOT_CHOICES, name),
  );
  const unlisted = [];
  for (const [key, id] of Object.entries(PLOT_CHOICES)) {
    const [list, wanted] = [byId(id), given.get(key)];
    if (wanted === null || wanted === list.value) continue;
    if ([...list.options].some(({ value }) => value === wanted)) {
      list.value = wanted;
      list.dispatchEvent(new Event("change"));
    } else unlisted.push(wanted);
  }
  const lacking = location.hash ? names.filter((name) => !given.has(name)) : [];
  const problems = [
    unknown.length ? `There is no input ${quotedNames(unknown)}.` : "",
    unlisted.length ? `There is no plot for ${quotedNames(unlisted)}.` : "",
    lacking.length ? `It does not give ${quotedNames(lacking)}, so the typical row's value is used.` : "",
  ].filter(Boolean);
  byId("address").replaceChildren(
    problems.length ? notice("warning", "The link does not match this page.", problems) : "",
  );
}

/** @param {string[]} names */
function quotedNames(names, most = 8) {
  const shown = names.slice(0, most).map((name) => `\`${name}\``);
  return shown.join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
