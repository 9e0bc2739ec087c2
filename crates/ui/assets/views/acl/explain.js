// Asks why a token has a permission, or what it would take.

/** @import { Page } from "../../lib/page.js" */
import { read, url } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { field, input, suggestions } from "../../parts/fields.js";
import { askForm, guarded } from "../../parts/form.js";
import { facts, output } from "../../parts/layout.js";
import { status } from "../../parts/status.js";

const RESOURCES = "service node key intention session agent event query operator mesh acl keyring";
const PERMISSIONS = RESOURCES.split(" ").flatMap((it) => [`${it}:read`, `${it}:write`]);

/**
 * @typedef {{Rule: string, Source: string}} Citation
 * @typedef {object} Explanation
 * @property {boolean} Allowed
 * @property {Citation | null} DecidedBy
 * @property {string} DefaultPolicy
 * @property {Citation[]} Remove
 * @property {string | null} Add
 */

/** @param {Page} page */
export function explainer(page) {
  const permission = input(page.get("permission"), {
    required: true,
    placeholder: "service:write",
  });
  const name = input(page.get("name"), { placeholder: "web" });
  const accessor = input(page.get("accessor"), { placeholder: "Your own token" });
  const answer = h("div", { class: "stack", "aria-live": "polite" });
  const run = guarded(answer);

  async function ask() {
    const question = url`permission=${permission.value}&name=${name.value}&accessor=${accessor.value}`;
    const explanation = await read(`/v1/acl/explain?${question}`);
    if (!explanation) throw new Error("No token has that accessor.");
    // Only now is it known to be an accessor, and not a secret pasted by mistake.
    page.remember({ permission: permission.value, name: name.value, accessor: accessor.value });
    patch(answer, describe(explanation));
  }

  if (permission.value) run(ask);
  const fields = [field("Permission", permission), field("On", name), field("Accessor", accessor)];
  return [
    askForm(fields, "Explain", () => run(ask)),
    suggestions(Promise.resolve(PERMISSIONS), permission),
    answer,
  ];
}

/** @param {Explanation} explanation */
function describe({ Allowed, DecidedBy, DefaultPolicy, Remove, Add }) {
  /** @param {Citation} citation */
  const cite = ({ Rule, Source }) => h("div", "stack", Source, output(Rule));
  const fallback = `No rule applies, and the default policy is ${DefaultPolicy}.`;
  return h(
    "div",
    `card item ${Allowed ? "passing" : "critical"}`,
    facts([
      ["Answer", Allowed ? status("passing", "Allowed") : status("critical", "Denied")],
      ["Decided by", DecidedBy ? cite(DecidedBy) : fallback],
      ["To allow it, remove", Remove.length > 0 && Remove.map(cite)],
      ["To allow it, add", Add && output(Add)],
    ]),
  );
}
