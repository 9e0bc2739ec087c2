// The field in which a value is typed, as text or as base64.

/** @import { Form } from "./value.js" */
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { toast } from "../../parts/dialog.js";
import { field, select, textarea } from "../../parts/fields.js";
import { FORMS, decode, jsonRemark, toBase64, toBytes } from "./value.js";

export function valueField() {
  const area = textarea("", { rows: 14, oninput: describe });
  const forms = select(FORMS, "lf", { "aria-label": "Edit as", onchange: convert });
  const remarks = h("span", "muted");
  /** @type {Form} */
  let form = "lf";

  const bytes = () => toBytes(area.value, form);

  /** In base64, or `undefined` while what is typed is no value. */
  function encoded() {
    try {
      return toBase64(bytes());
    } catch {
      return undefined;
    }
  }

  function describe() {
    try {
      const json = form === "base64" ? "" : jsonRemark(area.value);
      remarks.textContent = [count(bytes().length, "byte"), json].filter(Boolean).join(" · ");
    } catch {
      remarks.textContent = "not valid base64";
    }
  }

  /** @param {{text: string, form: Form}} shown */
  function show(shown) {
    const { selectionStart, selectionEnd } = area;
    area.value = shown.text;
    area.setSelectionRange(selectionStart, selectionEnd);
    forms.value = form = shown.form;
    describe();
  }

  function convert() {
    const wanted = /** @type {Form} */ (forms.value);
    const value = encoded();
    if (value !== undefined && wanted === "base64") return show({ text: value, form: wanted });
    const plain = value === undefined ? undefined : decode(value);
    if (plain && plain.form !== "base64") return show({ text: plain.text, form: wanted });
    forms.value = form;
    toast("Only base64 keeps these bytes as they are.", "warning");
  }

  describe();
  return Object.assign(
    h("div", "stack", field("Value", area), h("div", "actions", forms, remarks)),
    {
      bytes,
      encoded,
      text: () => area.value,
      load: (/** @type {string} */ base64) => show(decode(base64)),
    },
  );
}
