// Modal dialogs and passing messages.

/** @import { Child } from "../lib/dom.js" */
import { h } from "../lib/dom.js";
import { icon } from "./icons.js";
import { button, iconButton } from "./layout.js";

const TOAST_MS = 4000;

export const toasts = h("div", { class: "toasts", role: "status" });

/** @param {string} title @param {Child[]} children */
export function openDialog(title, ...children) {
  const dialog = h(
    "dialog",
    { "aria-label": title, closedby: "any" },
    h("div", "stack", h("h2", "", title), ...children),
  );
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Cancelling has the focus, so a stray Enter destroys nothing.
 * @param {string} title
 * @param {string} consequence
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(title, consequence, verb) {
  const dialog = openDialog(
    title,
    h("p", "", consequence),
    h(
      "div",
      "actions end",
      button("Cancel", () => dialog.close()),
      button(verb, () => dialog.close("yes"), "primary danger"),
    ),
  );
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}

/** @param {string} message @param {"passing" | "warning"} [tone] */
export function toast(message, tone = "passing") {
  const element = h("div", "toast", icon(tone), message);
  toasts.replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS);
}

/** @param {string} what @param {string} text */
export function copyButton(what, text) {
  return iconButton("copy", `Copy ${what}`, async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast(`Copied ${what}`);
    } catch {
      toast("The browser forbids copying here. Select the text instead.", "warning");
    }
  });
}
