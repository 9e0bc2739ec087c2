// Edits an intention's layer 7 permissions. A field that it does not show is kept as it is.

/** @import { HeaderMatch, Permission } from "../../lib/types.js" */
import { h } from "../../lib/dom.js";
import { words } from "../../lib/format.js";
import { checkbox, field, input, select } from "../../parts/fields.js";
import { icon } from "../../parts/icons.js";
import { button, iconButton } from "../../parts/layout.js";

const PATH_TESTS = { PathPrefix: "starts with", PathExact: "is", PathRegex: "matches" };
const HEADER_TESTS = {
  Exact: "is",
  Prefix: "starts with",
  Suffix: "ends with",
  Contains: "contains",
  Regex: "matches",
  Present: "is present",
};

/** @template T @typedef {HTMLElement & {value: () => T}} Editor */

/** @param {Permission[]} permissions */
export function permissionsEditor(permissions) {
  const rows = rowsOf(permissions, permissionRow, "permission", { Action: "allow", HTTP: {} });
  const advice =
    "The first that matches a request decides, and the default policy decides the rest. " +
    "The destination's protocol must be http, http2 or grpc.";
  const element = h("fieldset", "", h("legend", "", "Permissions"), h("small", "", advice), rows);
  return Object.assign(element, { value: rows.value });
}

/**
 * @template T
 * @param {T[]} initial
 * @param {(value: T, remove: HTMLElement) => Editor<T>} edit
 * @param {string} noun
 * @param {T} blank
 */
function rowsOf(initial, edit, noun, blank) {
  const rows = h("div", "stack");
  /** @param {T} value */
  function append(value) {
    const remove = iconButton("close", `Remove this ${noun}`, () => {
      row.remove();
      add.focus();
    });
    const row = edit(value, remove);
    rows.append(row);
    return row;
  }
  const add = button(
    [icon("plus"), `Add a ${noun}`],
    () => append(blank).querySelector("input")?.focus(),
    "quiet",
  );
  initial.forEach(append);
  const value = () => [...rows.children].map((row) => /** @type {Editor<T>} */ (row).value());
  return Object.assign(h("div", "stack", rows, h("div", "", add)), { value });
}

/** @param {Permission} permission @param {HTMLElement} remove @returns {Editor<Permission>} */
function permissionRow({ Action, HTTP }, remove) {
  const { given, rest } = takeTest(HTTP, PATH_TESTS);
  const action = select({ allow: "Allow", deny: "Deny" }, Action);
  const test = select(PATH_TESTS, given?.[0] ?? "");
  const path = input(String(given?.[1] ?? ""), { placeholder: "Any" });
  const methods = input(HTTP.Methods?.join(", "), { placeholder: "Any" });
  const headers = rowsOf(HTTP.Header ?? [], headerRow, "header", { Name: "" });
  const earlier = iconButton("up", "Move this permission up", () => {
    if (row.previousElementSibling) row.after(row.previousElementSibling);
  });
  const fields = [field("Effect", action), field("Match", test), field("Path", path)];
  const row = h(
    "div",
    "permission stack",
    h("div", "ask", fields, field("Methods", methods), earlier, remove),
    headers,
  );
  const value = () => ({
    Action: action.value,
    HTTP: {
      ...rest,
      [test.value]: path.value,
      Methods: words(methods.value.toUpperCase()),
      Header: headers.value(),
    },
  });
  return Object.assign(row, { value });
}

/** @param {HeaderMatch} header @param {HTMLElement} remove @returns {Editor<HeaderMatch>} */
function headerRow(header, remove) {
  const { given, rest } = takeTest(header, HEADER_TESTS);
  const name = input(header.Name, { "aria-label": "Header", placeholder: "Header" });
  const test = select(HEADER_TESTS, given?.[0] ?? "", { "aria-label": "Header test" });
  const operand = typeof given?.[1] === "string" ? given[1] : "";
  const text = input(operand, { "aria-label": "Header value", placeholder: "Value" });
  const invert = h("input", { type: "checkbox", checked: header.Invert });
  const anyCase = h("input", { type: "checkbox", checked: header.IgnoreCase });
  test.onchange = () => (text.disabled = test.value === "Present");
  text.disabled = test.value === "Present";
  const value = () => ({
    ...rest,
    Name: name.value,
    [test.value]: test.value === "Present" || text.value,
    Invert: invert.checked,
    IgnoreCase: anyCase.checked,
  });
  const flags = [checkbox("Invert", invert), checkbox("Any case", anyCase)];
  return Object.assign(h("div", "ask", name, test, text, flags, remove), { value });
}

/**
 * Splits the one test that a match may have from its other fields.
 * @param {object} match
 * @param {object} tests
 */
function takeTest(match, tests) {
  const entries = Object.entries(match);
  return {
    given: entries.find(([name, value]) => name in tests && value),
    rest: Object.fromEntries(entries.filter(([name]) => !(name in tests))),
  };
}
