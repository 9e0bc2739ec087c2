// Edits one intention, through its destination's config entry, which can be checked and set.

/** @import { Page } from "../../lib/page.js" */
/** @import { Decision } from "../../lib/types.js" */
import { read, url, write } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { href } from "../../lib/page.js";
import { confirmed, toast } from "../../parts/dialog.js";
import { checkbox, field, input, suggestions } from "../../parts/fields.js";
import { editForm } from "../../parts/form.js";
import { empty, heading } from "../../parts/layout.js";
import { problem } from "../../parts/live.js";
import { serviceNames } from "./names.js";
import { permissionsEditor } from "./permissions.js";
import { verdictLabel, verdictOf } from "./verdict.js";

const KIND = "service-intentions";
const BACK = href(["intentions"]);

/** @typedef {Decision & {Name: string}} Source */

/** @param {Page} page */
export function intentionEditor(page) {
  const [source, destination] = [page.get("source"), page.get("destination")];
  const creating = page.segments[1] === "new";
  const holder = h("div", "stack", creating && form(page, undefined));
  if (!creating) {
    const absent = h("div", "card", empty("intentions", "There is no such intention"));
    load(source, destination).then(
      ({ found }) => holder.append(found ? form(page, found) : absent),
      (error) => holder.append(problem(error)),
    );
  }
  const title = creating ? "New intention" : `${source} → ${destination}`;
  return [heading(title, { trail: [["Intentions", BACK]] }), holder];
}

/** @param {Page} page @param {Source | undefined} original */
function form(page, original) {
  const fixed = { required: true, readonly: Boolean(original) };
  const source = input(page.get("source"), { ...fixed, autofocus: !original });
  const destination = input(page.get("destination"), fixed);
  const description = input(original?.Description);
  const permissions = permissionsEditor(original?.Permissions ?? []);
  let verdict = original ? verdictOf(original) : "allow";
  permissions.hidden = verdict !== "requests";
  const choices = /** @type {const} */ (["allow", "deny", "requests"]).map((value) => {
    const radio = h("input", { type: "radio", name: "verdict", checked: value === verdict });
    radio.onchange = () => {
      verdict = value;
      permissions.hidden = verdict !== "requests";
    };
    return checkbox(verdictLabel(value), radio);
  });

  /** @returns {Source} */
  const draft = () => ({
    ...original,
    Name: source.value.trim(),
    Description: description.value,
    Action: verdict === "requests" ? undefined : verdict,
    Permissions: verdict === "requests" ? permissions.value() : undefined,
  });
  const snapshot = () => JSON.stringify([draft(), destination.value]);
  const untouched = snapshot();
  page.hasEdits = () => snapshot() !== untouched;

  async function save() {
    const wanted = draft();
    if (wanted.Permissions?.length === 0)
      throw new Error("Add a permission, or choose Allow or Deny.");
    if (original?.Permissions?.length && !wanted.Permissions) {
      const consequence = `Every request will get the one action, ${verdict}.`;
      if (!(await confirmed("Drop this intention's permissions?", consequence, "Drop them")))
        return;
    }
    await replace(wanted.Name, destination.value.trim(), original, wanted);
    toast("Saved the intention");
    page.finish(BACK);
  }

  async function remove() {
    const consequence = "An intention of lower precedence, or the default policy, will decide.";
    if (!(await confirmed("Delete this intention?", consequence, "Delete"))) return;
    await replace(source.value, destination.value, original, undefined);
    toast("Deleted the intention");
    page.finish(BACK);
  }

  const hint = !original && "A service, or * for any.";
  const fields = [
    h("div", "columns", field("Source", source, hint), field("Destination", destination, hint)),
    !original && suggestions(serviceNames(), source, destination),
    h("fieldset", "", h("legend", "", "Action"), h("div", "choices", choices)),
    permissions,
    field("Description", description),
  ];
  return editForm({ fields, save, remove: original && remove, back: BACK });
}

/** @param {string} source @param {string} destination */
async function load(source, destination) {
  /** @type {{Kind: string, Name: string, Sources: Source[], ModifyIndex: number}} */
  const entry = (await read(url`/v1/config/${KIND}/${destination}`)) ?? {
    Kind: KIND,
    Name: destination,
    Sources: [],
    ModifyIndex: 0,
  };
  return {
    entry,
    found: entry.Sources.find((it) => it.Name.toLowerCase() === source.toLowerCase()),
  };
}

/**
 * Other sources of the destination may have changed since the form opened, but not this one.
 * @param {string} source
 * @param {string} destination
 * @param {Source | undefined} expected
 * @param {Source | undefined} wanted
 */
async function replace(source, destination, expected, wanted) {
  const changed = "Someone else changed this intention, so nothing was written. Reload to see it.";
  const { entry, found } = await load(source, destination);
  if (found && !expected) throw new Error(`${source} → ${destination} already has an intention.`);
  if (JSON.stringify(found) !== JSON.stringify(expected)) throw new Error(changed);
  const Sources = entry.Sources.filter((it) => it !== found).concat(wanted ?? []);
  const written = Sources.length
    ? await write("PUT", url`/v1/config?cas=${entry.ModifyIndex}`, { ...entry, Sources })
    : await write("DELETE", url`/v1/config/${KIND}/${destination}?cas=${entry.ModifyIndex}`);
  if (!written) throw new Error(`The intentions of ${destination} changed just now. Try again.`);
}
