// Controls that each edit one field of an ACL record.

/** @import { Attributes } from "../../lib/dom.js" */
import { read } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { words } from "../../lib/format.js";
import { session } from "../../lib/session.js";
import { field, input, select, suggestions, textarea } from "../../parts/fields.js";

/**
 * @typedef {Record<string, any>} Item
 * @typedef {{name: string, element: HTMLElement, value: () => unknown}} Control
 */

/**
 * @param {Item} item
 * @param {string} name
 * @param {string} label
 * @param {string} [hint]
 * @returns {Control}
 */
export function line(item, name, label, hint) {
  const control = input(item[name]);
  return { name, element: field(label, control, hint), value: () => control.value || undefined };
}

/**
 * @param {Item} item
 * @param {string} name
 * @param {string} label
 * @param {string} hint
 * @returns {Control}
 */
export function code(item, name, label, hint) {
  const control = textarea(item[name]);
  return { name, element: field(label, control, hint), value: () => control.value };
}

/**
 * @param {Item} item
 * @param {string} name
 * @param {string} label
 * @param {string} hint
 * @returns {Control}
 */
export function names(item, name, label, hint) {
  const control = input(item[name]?.join(", "));
  return { name, element: field(label, control, hint), value: () => words(control.value) };
}

/**
 * @param {Item} item
 * @param {string} name
 * @param {string} label
 * @param {string[]} options
 * @returns {Control}
 */
export function choice(item, name, label, options) {
  const control = select(Object.fromEntries(options.map((it) => [it, it])), item[name]);
  return { name, element: field(label, control), value: () => control.value };
}

/**
 * @param {Item} item
 * @param {string} name
 * @param {string} label
 * @param {Attributes} attributes
 * @returns {Control}
 */
export function json(item, name, label, attributes) {
  const control = textarea(JSON.stringify(item[name] ?? undefined, null, 2), attributes);
  function value() {
    try {
      return control.value.trim() ? JSON.parse(control.value) : undefined;
    } catch (cause) {
      throw new Error(`${label} is not JSON: ${/** @type {Error} */ (cause).message}`, { cause });
    }
  }
  return { name, element: field(label, control, "JSON."), value };
}

/** @param {Item} link */
const templateName = ({ TemplateName, TemplateVariables }) =>
  TemplateVariables?.Name ? `${TemplateName}:${TemplateVariables.Name}` : TemplateName;

/**
 * What a token or a role can link to.
 * @type {{
 *   name: string, label: string, prefix: string, hint?: string, offers?: () => Promise<string[]>,
 *   show: (link: Item) => string, make: (text: string) => Item
 * }[]}
 */
const GRANTS = [
  {
    name: "Policies",
    label: "Policies",
    prefix: "",
    offers: () => namesAt("/v1/acl/policies"),
    show: (it) => it.Name,
    make: (Name) => ({ Name }),
  },
  {
    name: "Roles",
    label: "Roles",
    prefix: "role: ",
    offers: () => namesAt("/v1/acl/roles"),
    show: (it) => it.Name,
    make: (Name) => ({ Name }),
  },
  {
    name: "ServiceIdentities",
    label: "Service identities",
    prefix: "service: ",
    show: (it) => it.ServiceName,
    make: (ServiceName) => ({ ServiceName }),
  },
  {
    name: "NodeIdentities",
    label: "Node identities",
    prefix: "node: ",
    show: (it) => it.NodeName,
    make: (NodeName) => ({ NodeName, Datacenter: session.datacenter }),
  },
  {
    name: "TemplatedPolicies",
    label: "Templated policies",
    prefix: "",
    hint: "Such as builtin/dns, or builtin/service:web.",
    offers: async () => Object.keys(await read("/v1/acl/templated-policies")),
    show: templateName,
    make(text) {
      const [TemplateName, Name] = text.split(":");
      return { TemplateName, TemplateVariables: Name ? { Name } : undefined };
    },
  },
];

/** @param {string} path */
async function namesAt(path) {
  return /** @type {Item[]} */ (await read(path)).map((it) => it.Name);
}

/** @param {Item} item @returns {string[]} */
export function grantsOf(item) {
  return GRANTS.flatMap(({ name, prefix, show }) =>
    /** @type {Item[]} */ (item[name] ?? []).map((link) => prefix + show(link)),
  );
}

/** @param {Item} item @returns {Control[]} */
export function grantControls(item, { roles = true } = {}) {
  return GRANTS.filter(({ name }) => roles || name !== "Roles").map((it) => linkList(item, it));
}

/**
 * A link that stays keeps all its fields, such as its datacenters.
 * @param {Item} item
 * @param {typeof GRANTS[0]} grant
 */
function linkList(item, { name, label, hint, offers, show, make }) {
  /** @type {Item[]} */
  let links = item[name] ?? [];
  const entry = input("", { placeholder: "Type a name, then Enter" });
  const chosen = h("div", "chips");
  // What is typed but not yet entered counts, or saving would drop it unseen.
  const value = () => [...links, ...words(entry.value).map(make)];

  /** @param {Item[]} next */
  function set(next) {
    links = next;
    const removable = links.map((link) => {
      const onclick = () => {
        set(links.filter((it) => it !== link));
        entry.focus();
      };
      const attributes = { type: "button", class: "chip", "aria-label": `Remove ${show(link)}` };
      return h("button", { ...attributes, onclick }, `${show(link)} ×`);
    });
    patch(chosen, removable);
  }

  entry.onkeydown = (event) => {
    if (event.key !== "Enter" || !entry.value) return;
    event.preventDefault();
    set(value());
    entry.value = "";
  };
  set(links);
  const element = field(label, entry, hint);
  entry.before(chosen, offers ? suggestions(offers(), entry) : "");
  return { name, element, value };
}
