// Addresses of the catalog's pages.

import { href } from "../../lib/page.js";

/** @param {string} name */
export function serviceHref(name) {
  return href(["services", name]);
}

/** @param {string} name */
export function nodeHref(name) {
  return href(["nodes", name]);
}

/** @param {string} service @param {string} node @param {string} id */
export function instanceHref(service, node, id) {
  return href(["services", service, "instances", node, id]);
}
