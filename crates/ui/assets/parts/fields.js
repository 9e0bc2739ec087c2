// Labelled controls.

/** @import { Attributes, Child } from "../lib/dom.js" */
import { h } from "../lib/dom.js";

const PLAIN = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
const MAX_SUGGESTIONS = 500;

let lastId = 0;

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  const id = (control.id = `field-${++lastId}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    "div",
    "field",
    h("label", { for: id }, label),
    control,
    hint && h("small", { id: `${id}-hint` }, hint),
  );
}

/** @param {string} [value] @param {Attributes} [attributes] */
export function input(value = "", attributes = {}) {
  return h("input", { type: "text", value, ...PLAIN, ...attributes });
}

/** @param {string} [value] @param {Attributes} [attributes] */
export function textarea(value = "", attributes = {}) {
  return h("textarea", { rows: 14, ...PLAIN, ...attributes }, value);
}

/**
 * @param {Record<string, string>} labels By value.
 * @param {string} value
 * @param {Attributes} [attributes]
 */
export function select(labels, value, attributes = {}) {
  const options = Object.entries(labels).map(([option, label]) =>
    h("option", { value: option, selected: option === value }, label),
  );
  return h("select", attributes, options);
}

/** @param {Child} label @param {HTMLInputElement} control */
export function checkbox(label, control) {
  return h("label", "choice", control, label);
}

/**
 * Offers names to fields as they arrive; none if they do not.
 * @param {Promise<string[]>} names
 * @param {HTMLInputElement[]} fields
 */
export function suggestions(names, ...fields) {
  const list = h("datalist", { id: `field-${++lastId}` });
  for (const control of fields) control.setAttribute("list", list.id);
  names.then(
    (all) => list.append(...all.slice(0, MAX_SUGGESTIONS).map((value) => h("option", { value }))),
    () => {},
  );
  return list;
}
