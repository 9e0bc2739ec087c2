// The list of intentions, and a test of one connection against them.

/** @import { Page } from "../../lib/page.js" */
/** @import { Intention } from "../../lib/types.js" */
import { read, url } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { href } from "../../lib/page.js";
import { openDialog } from "../../parts/dialog.js";
import { field, input, suggestions } from "../../parts/fields.js";
import { askForm, guarded } from "../../parts/form.js";
import { button, chips, createLink, empty, heading, notice } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { list } from "../../parts/table.js";
import { intentionEditor } from "./editor.js";
import { serviceNames } from "./names.js";
import { decider, describePermission, pairKey, verdictLabel, verdictOf } from "./verdict.js";

/** @param {Page} page */
export function intentionsPage(page) {
  if (page.segments[1]) return intentionEditor(page);
  const create = createLink("New intention", href(["intentions", "new"]));
  return [
    heading("Intentions", {
      about: "Who may connect to whom. Of those that match, the highest precedence decides.",
      actions: [button("Test a connection", openTest), create],
    }),
    intentionList(page),
  ];
}

/** @param {Intention} intention */
export function intentionHref({ SourceName, DestinationName }) {
  return href(["intentions", "edit"], { source: SourceName, destination: DestinationName });
}

/** @param {string} name */
export function displayName(name) {
  return name === "*" ? "* (any service)" : name;
}

/** @param {Page} page @param {string} [service] Only those that match it, at either end. */
export function intentionList(page, service) {
  /** @param {Intention} it */
  const rules = (it) => it.Permissions?.map(describePermission) ?? [];
  const intentions = list(page, {
    noun: "intentions",
    columns: [
      ["Source", (it) => displayName(it.SourceName), "w20"],
      ["Action", (it) => verdictLabel(verdictOf(it)), "narrow"],
      ["Destination", (it) => displayName(it.DestinationName), "w20"],
      [
        "Details",
        (it) => h("span", "chips", chips(rules(it), 3), h("span", "clip muted", it.Description)),
      ],
      ["Precedence", (it) => it.Precedence, "narrow"],
    ],
    key: (/** @type {Intention} */ it) => pairKey(it.SourceName, it.DestinationName),
    href: intentionHref,
    text: (it) => [it.SourceName, it.DestinationName, it.Action, it.Description, ...rules(it)],
    none: () =>
      empty("intentions", "No intentions", "The default policy decides every connection."),
  });
  /** @param {string} name */
  const matches = (name) =>
    !service || name === "*" || name.toLowerCase() === service.toLowerCase();
  return live(page, ["/v1/connect/intentions"], intentions, (/** @type {[Intention[]]} */ [all]) =>
    intentions.show(all.filter((it) => matches(it.SourceName) || matches(it.DestinationName))),
  );
}

function openTest() {
  const source = input("", { required: true });
  const destination = input("", { required: true });
  const answer = h("div", "stack");
  const run = guarded(answer);
  const form = askForm([field("Source", source), field("Destination", destination)], "Test", () =>
    run(async () => patch(answer, await test(source.value.trim(), destination.value.trim()))),
  );
  openDialog("Test a connection", form, suggestions(serviceNames(), source, destination), answer);
}

/** @param {string} source @param {string} destination */
async function test(source, destination) {
  const [{ Allowed }, matching] = await Promise.all([
    read(url`/v1/connect/intentions/check?source=${source}&destination=${destination}`),
    read(url`/v1/connect/intentions/match?by=destination&name=${destination}`),
  ]);
  const deciding = decider(Object.values(matching).flat())(source, destination);
  const reason = deciding
    ? `the intention ${deciding.SourceName} → ${deciding.DestinationName}`
    : "the default policy";
  if (deciding?.Permissions?.length) {
    const rules = chips(deciding.Permissions.map(describePermission));
    return notice("info", h("p", "", `Each request is decided by ${reason}.`), rules);
  }
  return notice(
    Allowed ? "passing" : "critical",
    `${Allowed ? "Allowed" : "Denied"} by ${reason}.`,
  );
}
