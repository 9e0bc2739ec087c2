// A form that runs one request at a time, and shows why it failed.

/** @import { Child } from "../lib/dom.js" */
import { h, patch } from "../lib/dom.js";
import { button } from "./layout.js";
import { problem } from "./live.js";

/**
 * @typedef {object} Options
 * @property {Child} fields
 * @property {() => Promise<unknown>} save
 * @property {() => Promise<unknown>} [remove]
 * @property {string} back Where cancelling leads.
 */

/** @param {Options} options */
export function editForm({ fields, save, remove, back }) {
  const failure = h("div", "stack");
  const run = guarded(failure);
  const form = h(
    "form",
    { class: "card editor stack wide" },
    fields,
    failure,
    h(
      "div",
      "actions",
      h("button", "button primary", "Save"),
      h("a", { class: "button", href: back }, "Cancel"),
      remove && button("Delete", () => run(remove), "danger end"),
    ),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    run(save);
  };
  form.onkeydown = (event) => {
    if (!(event.ctrlKey || event.metaKey) || !["s", "Enter"].includes(event.key)) return;
    event.preventDefault();
    form.requestSubmit();
  };
  return Object.assign(form, { clearFailure: () => patch(failure) });
}

/**
 * A row of fields that asks a question.
 * @param {Child} fields
 * @param {string} verb
 * @param {() => void} ask
 */
export function askForm(fields, verb, ask) {
  const form = h("form", "ask", fields, h("button", "button", verb));
  form.onsubmit = (event) => {
    event.preventDefault();
    ask();
  };
  return form;
}

/**
 * Ignores an action while another runs, since disabling its button would drop the focus.
 * @param {HTMLElement} failure
 */
export function guarded(failure) {
  let busy = false;
  return async (/** @type {() => Promise<unknown>} */ action) => {
    if (busy) return;
    busy = true;
    patch(failure);
    try {
      await action();
    } catch (error) {
      patch(failure, problem(error));
    } finally {
      busy = false;
    }
  };
}
