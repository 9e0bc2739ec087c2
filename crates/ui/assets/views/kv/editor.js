// Edits one key. Every write names the version that it replaces, so none can undo another.

/** @import { Page } from "../../lib/page.js" */
/** @import { Entry } from "../../lib/types.js" */
import { url, write } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { confirmed, toast } from "../../parts/dialog.js";
import { field, input } from "../../parts/fields.js";
import { editForm } from "../../parts/form.js";
import { button, heading, notice } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { diff } from "./diff.js";
import { valueField } from "./field.js";
import { keyHref, lastSegment, parentOf, trailTo } from "./paths.js";
import { decode } from "./value.js";

const REFUSED = "Nothing was written: the key has changed since you began.";

/** @param {Page} page @param {string} folder */
export function newKeyEditor(page, folder) {
  const name = input(folder, { required: true, autofocus: true });
  name.setSelectionRange(folder.length, folder.length);
  const value = valueField();
  page.hasEdits = () => value.text() !== "";

  async function save() {
    const key = name.value;
    if (!(await put(key, value.bytes(), undefined))) throw new Error(`${key} already exists.`);
    toast(`Created ${key}`);
    page.finish(keyHref(key));
  }
  const fields = [field("Key", name, "Slashes make folders."), value];
  return [
    heading("New key", { trail: trailTo(folder) }),
    editForm({ fields, save, back: keyHref(folder) }),
  ];
}

/** @param {Page} page @param {string} key */
export function keyEditor(page, key) {
  /** @type {Entry | undefined} The version that the text was made from. */
  let base;
  /** @type {Entry | undefined} */
  let latest;
  /** @type {string | undefined} What we wrote, until it has been read back. */
  let written;
  const value = valueField();
  const notices = h("div", "stack editor");
  const about = h("span");
  const back = keyHref(parentOf(key));
  page.hasEdits = () => value.encoded() !== (base?.Value ?? "");

  /** @param {[Entry[] | null]} data */
  function receive([entries]) {
    latest = entries?.[0];
    const stored = latest && (latest.Value ?? "");
    const ours = written !== undefined && stored === written;
    if (ours) base = latest;
    else if (!page.hasEdits()) takeTheirs();
    draw();
  }

  function takeTheirs() {
    if (latest?.Value !== base?.Value || page.hasEdits()) value.load(latest?.Value ?? "");
    base = latest;
  }

  function draw() {
    const flags = latest && latest.Flags !== "0" && ` · flags ${latest.Flags}`;
    patch(about, latest && `Modified at index ${latest.ModifyIndex}`, flags);
    patch(
      notices,
      latest?.ModifyIndex !== base?.ModifyIndex && conflict(),
      !latest && !base && notice("info", "This key does not exist. Saving creates it."),
      latest?.Session && notice("info", `Session ${latest.Session} holds a lock on this key.`),
    );
  }

  function conflict() {
    /** @param {string} label @param {() => void} choose */
    const choice = (label, choose) =>
      button(label, () => {
        choose();
        draw();
        form.clearFailure();
        value.querySelector("textarea")?.focus();
      });
    return notice(
      "warning",
      h(
        "strong",
        "",
        `Someone else ${latest ? "changed" : "deleted"} this key while you were editing`,
      ),
      h("p", "", "It cannot be saved until you choose.", latest && " This is what they changed:"),
      latest && diff(decode(base?.Value ?? "").text, decode(latest.Value ?? "").text),
      h(
        "div",
        "actions",
        choice("Discard my edits", takeTheirs),
        choice("Keep mine, to replace theirs", () => (base = latest)),
      ),
    );
  }

  async function save() {
    written = value.encoded();
    const saved = await put(key, value.bytes(), base);
    await view.refresh();
    written = undefined;
    if (!saved) throw new Error(REFUSED);
    toast(`Saved ${key}`);
  }

  async function remove() {
    // A change that arrives while the question is open is not what the answer is about.
    const seen = base;
    if (!seen) throw new Error("This key does not exist.");
    if (!(await confirmed(`Delete ${key}?`, "This cannot be undone.", "Delete"))) return;
    if (!(await write("DELETE", url`/v1/kv/${key}?cas=${seen.ModifyIndex}`)))
      throw new Error(REFUSED);
    toast(`Deleted ${key}`);
    page.finish(back);
  }

  const form = editForm({ fields: value, save, remove, back });
  const view = live(page, [url`/v1/kv/${key}`], [notices, form], receive);
  return [heading(lastSegment(key), { trail: trailTo(parentOf(key)), about }), view];
}

/**
 * @param {string} key
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {Entry | undefined} replaced
 * @returns {Promise<boolean>} Whether that was still the key's version.
 */
function put(key, bytes, replaced) {
  const path = url`/v1/kv/${key}?cas=${replaced?.ModifyIndex ?? 0}&flags=${replaced?.Flags ?? 0}`;
  return write("PUT", path, new Blob([bytes]));
}
