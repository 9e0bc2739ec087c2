// Browses keys, as folders split at slashes.

/** @import { Page } from "../../lib/page.js" */
import { read, url, write } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { byName, count } from "../../lib/format.js";
import { confirmed, toast } from "../../parts/dialog.js";
import { guarded } from "../../parts/form.js";
import { icon } from "../../parts/icons.js";
import { button, createLink, empty, heading } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { list } from "../../parts/table.js";
import { keyEditor, newKeyEditor } from "./editor.js";
import { keyHref, lastSegment, parentOf, trailTo } from "./paths.js";

/** @param {Page} page */
export function kvPage(page) {
  const path = page.segments.slice(1).join("/");
  if (page.get("new")) return newKeyEditor(page, path);
  const isFolder = path === "" || (path.endsWith("/") && !page.get("value"));
  return isFolder ? folderPage(page, path) : keyEditor(page, path);
}

/** @param {Page} page @param {string} prefix */
function folderPage(page, prefix) {
  /**
   * A key may also have its folder's name.
   * @param {string} key
   */
  const isFolder = (key) => key.endsWith("/") && key !== prefix;
  /** @param {string} key */
  const name = (key) => key.slice(prefix.length) || "(the folder's own key)";
  const keys = list(page, {
    noun: "keys",
    columns: [["Name", (key) => [icon(isFolder(key) ? "folder" : "file"), name(key)]]],
    key: (/** @type {string} */ key) => key,
    href: (key) => keyHref(key, { value: key === prefix ? "1" : "" }),
    text: (key) => [name(key)],
    none: () => empty("kv", "No keys here", "Create one, or run: tribune kv put KEY VALUE"),
  });
  const failure = h("div", "stack");
  const run = guarded(failure);

  async function removeAll() {
    const doomed = count((await read(url`/v1/kv/${prefix}?keys`))?.length ?? 0, "key");
    const consequence = `This deletes everything under it, which is now ${doomed}.`;
    if (!(await confirmed(`Delete ${prefix}?`, consequence, "Delete"))) return;
    await write("DELETE", url`/v1/kv/${prefix}?recurse`);
    toast(`Deleted ${prefix}`);
    page.finish(keyHref(parentOf(prefix)));
  }

  /** @param {[string[] | null]} data */
  function draw([found]) {
    const foldersFirst = (found ?? []).toSorted(
      (a, b) => Number(isFolder(b)) - Number(isFolder(a)) || byName(a, b),
    );
    keys.show(foldersFirst);
  }
  return [
    heading(prefix ? lastSegment(prefix) : "Key/value", {
      trail: prefix ? trailTo(parentOf(prefix)) : [],
      actions: [
        prefix && button("Delete folder", () => run(removeAll), "danger"),
        createLink("New key", keyHref(prefix, { new: "1" })),
      ],
    }),
    failure,
    live(page, [url`/v1/kv/${prefix}?keys&separator=/`], keys, draw),
  ];
}
