// The doctor's findings, for the cluster or for the path between two services.

/** @import { Page } from "../lib/page.js" */
/** @import { Finding, Report } from "../lib/types.js" */
import { url } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { href } from "../lib/page.js";
import { copyButton } from "../parts/dialog.js";
import { field, input, suggestions } from "../parts/fields.js";
import { askForm } from "../parts/form.js";
import { icon } from "../parts/icons.js";
import { badge, empty, facts, heading, output, section } from "../parts/layout.js";
import { liveView } from "../parts/live.js";
import { serviceNames } from "./mesh/names.js";

/** @param {Page} page */
export function doctorPage(page) {
  const [from, to] = [page.get("from"), page.get("to")];
  const walking = Boolean(from && to);
  const source = input(from, { required: true });
  const destination = input(to, { required: true });
  const form = askForm(
    [field("From service", source), field("To service", destination)],
    "Walk this path",
    () => location.assign(href(["doctor"], { from: source.value, to: destination.value })),
  );
  const path = `/v1/internal/ui/doctor${walking ? url`?from=${from}&to=${to}` : ""}`;
  return [
    walking
      ? heading(`${from} → ${to}`, { trail: [["Doctor", href(["doctor"])]] })
      : heading("Doctor", { about: "What is wrong, why, and how to fix it." }),
    form,
    suggestions(serviceNames(), source, destination),
    liveView(page, [path], ([report]) => describe(report)),
  ];
}

/** @param {Report} report */
function describe({ Findings, Passed, Unchecked }) {
  const sound = Unchecked.length
    ? empty("unknown", "No findings in what could be checked")
    : empty("passing", "No findings");
  const passed = Passed.map((text) => h("li", "", icon("passing"), text));
  const unchecked = Unchecked.map(({ What, Why }) =>
    h("li", "", icon("unknown"), h("span", "", What, h("span", "muted", `: ${Why}`))),
  );
  return [
    section("Findings", Findings.length ? Findings.map(finding) : h("div", "card", sound)),
    passed.length > 0 && section("Sound", h("ul", "card item points", passed)),
    unchecked.length > 0 && section("Not checked", h("ul", "card item points", unchecked)),
  ];
}

/** @param {Finding} finding */
function finding({ Rule, Symptom, Cause, Evidence, Fix }) {
  const evidence = Evidence.map((line) => h("li", "", line));
  return h(
    "article",
    { class: "card item warning", "data-key": Rule },
    h("header", "", icon("warning"), h("h3", "", Symptom), h("span", "end", badge(Rule))),
    facts([
      ["Cause", Cause],
      ["Evidence", evidence.length > 0 && h("ul", "", evidence)],
      ["Fix", h("div", "copyable", output(Fix), copyButton("the fix", Fix))],
    ]),
  );
}
