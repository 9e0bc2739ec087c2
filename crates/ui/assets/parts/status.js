// Health, always as a shape and a word as well as a colour.

/** @import { Check, Status, Summary } from "../lib/types.js" */
import { h, svg } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { statusOf, worstFirst } from "../lib/health.js";
import { icon } from "./icons.js";
import { badge, empty, output } from "./layout.js";

export const LABELS = {
  critical: "Critical",
  warning: "Warning",
  passing: "Passing",
  unknown: "Unknown",
};

/** @param {Status} status @param {string} [label] */
export function status(status, label = LABELS[status]) {
  return h("span", `status ${status}`, icon(status), label);
}

/** @param {Summary} summary */
export function healthBar(summary) {
  const { InstancesPassing, InstancesWarning, InstancesCritical, InstanceCount } = summary;
  const counts = {
    passing: InstancesPassing,
    warning: InstancesWarning,
    critical: InstancesCritical,
  };
  // One failure in thousands still gets a visible part.
  const shares = Object.values(counts).map((n) => n && Math.max(n / InstanceCount, 0.06));
  const total = shares.reduce((sum, share) => sum + share) || 1;
  let x = 0;
  const parts = Object.keys(counts).map((name, i) => {
    const width = (shares[i] / total) * 100;
    x += width;
    return svg("rect", { class: name, x: x - width, width, height: 1 });
  });
  const box = { viewBox: "0 0 100 1", preserveAspectRatio: "none", "aria-hidden": "true" };
  return h(
    "span",
    "health",
    svg("svg", { class: "bar", ...box }, parts),
    `${number(InstancesPassing)} of ${number(InstanceCount)} passing`,
  );
}

/**
 * What the worst check says, in one line.
 * @param {Check[]} checks
 */
export function firstFailure(checks) {
  const [check] = worstFirst(checks);
  if (!check || statusOf(check) === "passing") return null;
  const said = (check.Output || check.Notes).slice(0, 300);
  return h(
    "span",
    { class: "clip", title: said },
    check.Name,
    said && h("span", "muted", `: ${said}`),
  );
}

/** @param {Check[]} checks */
export function checkCards(checks) {
  if (!checks.length) return h("div", "card", empty("unknown", "No checks"));
  const cards = worstFirst(checks).map((check) =>
    h(
      "article",
      { class: `card item ${statusOf(check)}`, "data-key": check.CheckID },
      h(
        "header",
        "",
        status(statusOf(check)),
        h("h3", "", check.Name),
        badge([check.ServiceID ? "service" : "node", check.Type].filter(Boolean).join(" · ")),
        h("span", "mono muted end", check.CheckID),
      ),
      check.Notes && h("p", "muted", check.Notes),
      check.Output && output(check.Output),
    ),
  );
  return h("div", "stack", cards);
}
