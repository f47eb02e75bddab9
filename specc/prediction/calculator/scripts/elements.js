// Builds the page's elements. Text only ever becomes a text node, so no text is read as markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {Element} T
 * @param {T} node
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function furnished(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  for (const child of children) if (child) node.append(child);
  return node;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function html(tag, attributes = {}, ...children) {
  return furnished(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Child[]) => SVGElement} */
function svg(tag, attributes, ...children) {
  return furnished(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** One of the template's elements. @type {(id: string) => any} */
function byId(id) {
  return document.getElementById(id);
}

/** A sentence in which backticks mark names. @param {string} text */
function prose(text) {
  const parts = text.split(/`([^`]*)`/).map((part, at) => (at % 2 ? html("code", {}, part) : part));
  return html("span", {}, ...parts);
}

/** The spec's labels, by their text. @type {Map<string, Label>} */
const LABELS = new Map();

/** @type {(markup: Markup) => Child[]} */
function setAsMathematics(markup) {
  return markup.map((part) =>
    typeof part === "string" ? part : html(part[0], {}, ...setAsMathematics(part[1])),
  );
}

/** A label with its mathematics, or a name that may break after each underscore. @param {string} name */
function breakable(name) {
  const label = LABELS.get(name);
  if (label) return setAsMathematics(label.markup);
  return name.split(/(?<=_)/).flatMap((part, at) => (at ? [html("wbr"), part] : [part]));
}

/** @type {(kind: "warning" | "failure", heading: string, items?: string[]) => HTMLElement} */
function notice(kind, heading, items = []) {
  const list = items.length > 0 && html("ul", {}, ...items.map((item) => html("li", {}, prose(item))));
  return html("div", { class: kind }, html("strong", {}, heading), list);
}

/** What follows a label that does not show its unit. @param {{label: string, unit: string | null}} named */
function unitAfter({ label, unit }) {
  return unit && !LABELS.get(label)?.has_unit ? ` (${unit})` : "";
}

/** @param {{label: string, unit: string | null}} named */
function withUnit(named) {
  return named.label + unitAfter(named);
}

/** The name behind a label, which headers and messages use. @param {{name: string, label: string}} named */
function nameBehind({ name, label }) {
  return name !== label && html("code", { class: "quiet name" }, name);
}
