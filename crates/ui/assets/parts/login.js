// Logging in and out.

import { hasStatus } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { hasToken, logIn, logOut, session } from "../lib/session.js";
import { openDialog } from "./dialog.js";
import { checkbox, field, input } from "./fields.js";
import { button, facts, mono, notice } from "./layout.js";

export function openLogin() {
  const secret = input("", { type: "password", required: true, autofocus: true });
  const remember = h("input", { type: "checkbox" });
  const refusal = h("div", "stack");

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await logIn(secret.value.trim(), remember.checked);
      dialog.close();
    } catch (error) {
      const unknown = "The agent knows no such token. Give its SecretID, not its AccessorID.";
      const { message } = /** @type {Error} */ (error);
      patch(refusal, notice("critical", hasStatus(error, 403) ? unknown : message));
    }
  }

  const { identity } = session;
  const dialog = openDialog(
    identity ? "Your token" : "Log in",
    identity &&
      facts([
        ["Description", identity.Description],
        ["Accessor", mono(identity.AccessorID)],
      ]),
    h(
      "form",
      { class: "stack", onsubmit },
      field("Token", secret, "Its secret. It is kept until this tab closes."),
      checkbox("Remember it in this browser", remember),
      refusal,
      h(
        "div",
        "actions end",
        hasToken() && button("Log out", () => logOut().then(() => dialog.close()), "danger"),
        button("Cancel", () => dialog.close()),
        h("button", "button primary", "Log in"),
      ),
    ),
  );
}
