// Creates, edits and deletes one ACL record of any kind.

/** @import { Page } from "../../lib/page.js" */
/** @import { Item } from "./controls.js" */
/** @import { Kind } from "./kinds.js" */
import { read, url, write } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { time } from "../../lib/format.js";
import { href } from "../../lib/page.js";
import { session } from "../../lib/session.js";
import { confirmed, copyButton, toast } from "../../parts/dialog.js";
import { editForm } from "../../parts/form.js";
import { button, empty, facts, heading, mono } from "../../parts/layout.js";
import { problem } from "../../parts/live.js";

/** What the API gives for a secret that the token may not see. */
const HIDDEN = "<hidden>";

/** @param {Page} page @param {Kind} kind @param {string | undefined} id */
export function recordEditor(page, kind, id) {
  /** @param {string} title */
  const head = (title) =>
    heading(title, {
      trail: [
        ["Access control", href(["acl"])],
        [kind.label, href(["acl", kind.path])],
      ],
    });
  if (!id) return [head(`New ${kind.noun}`), form(page, kind, undefined)];
  const holder = h("div", "stack wide", head(id));
  read(url`/v1/acl/${kind.route}/${id}`, { signal: page.signal }).then(
    (item) => {
      if (!item)
        return holder.append(h("div", "card", empty("acl", `There is no such ${kind.noun}`)));
      holder.replaceChildren(head(kind.title(item)), summary(item), form(page, kind, item));
    },
    (error) => holder.append(problem(error)),
  );
  return holder;
}

/** @param {Item} item */
function summary(item) {
  const id = item.AccessorID ?? item.ID;
  const explain = href(["acl", "explain"], { accessor: item.AccessorID });
  const known = facts([
    [
      item.AccessorID ? "Accessor" : "ID",
      id && h("span", "actions", mono(id), copyButton("the ID", id)),
    ],
    ["Secret", item.SecretID && secret(item.SecretID)],
    ["Type", item.Type],
    ["Auth method", item.AuthMethod],
    ["Created", time(item.CreateTime)],
    ["Expires", time(item.ExpirationTime)],
    ["Rights", item.AccessorID && h("a", { href: explain }, "Explain what it may do")],
  ]);
  return h("div", "card item editor", known);
}

/** @param {string} value */
function secret(value) {
  if (value === HIDDEN) return h("span", "muted", "It takes acl:write to see.");
  const mask = "•".repeat(36);
  const shown = h("span", "mono", mask);
  const toggle = button(
    "Reveal",
    () => {
      const revealing = shown.textContent === mask;
      shown.textContent = revealing ? value : mask;
      toggle.textContent = revealing ? "Hide" : "Reveal";
    },
    "link",
  );
  return h("span", "actions", shown, copyButton("the secret", value), toggle);
}

/** @param {Page} page @param {Kind} kind @param {Item | undefined} original */
function form(page, { path, route, noun, id, title, controls, loss }, original) {
  const back = href(["acl", path]);
  const address = original ? url`/v1/acl/${route}/${original[id]}` : url`/v1/acl/${route}`;
  const fields = controls(original ?? {}, !original);
  const draft = () => Object.fromEntries(fields.map(({ name, value }) => [name, value()]));
  const untouched = JSON.stringify(draft());
  page.hasEdits = () => {
    try {
      return JSON.stringify(draft()) !== untouched;
    } catch {
      return true;
    }
  };

  async function save() {
    const wanted = { ...original, ...draft() };
    // These routes take no ?cas, so this leaves a gap of one round trip.
    if (original && (await read(address))?.ModifyIndex !== original.ModifyIndex) {
      throw new Error(
        `Someone else changed this ${noun}, so nothing was written. Reload to see it.`,
      );
    }
    const saved = await write("PUT", address, wanted);
    toast(`Saved the ${noun}`);
    // A new token is of no use until its secret has been taken.
    page.finish(saved.SecretID && !original ? href(["acl", path, saved[id]]) : back);
  }

  /** @param {Item} item */
  async function remove(item) {
    const own = item[id] === session.identity?.AccessorID;
    const consequence = own ? `You are logged in with it. ${loss}` : loss;
    if (!(await confirmed(`Delete ${title(item)}?`, consequence, "Delete"))) return;
    await write("DELETE", address);
    toast(`Deleted the ${noun}`);
    page.finish(back);
  }

  if (!original) fields[0].element.querySelector("input")?.setAttribute("autofocus", "");
  const elements = fields.map(({ element }) => element);
  return editForm({ fields: elements, save, remove: original && (() => remove(original)), back });
}
