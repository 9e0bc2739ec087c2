// Keys as paths.

/** @import { Query } from "../../lib/page.js" */
/** @import { Link } from "../../parts/layout.js" */
import { href } from "../../lib/page.js";

/** @param {string} key @param {Query} [query] */
export function keyHref(key, query) {
  return href(["kv", ...key.split("/")], query);
}

/**
 * The folder that holds a key or a folder.
 * @param {string} key
 */
export function parentOf(key) {
  return key.slice(0, key.slice(0, -1).lastIndexOf("/") + 1);
}

/** @param {string} key */
export function lastSegment(key) {
  return key.slice(parentOf(key).length);
}

/** @param {string} folder @returns {Link[]} */
export function trailTo(folder) {
  if (!folder) return [["Key/value", keyHref("")]];
  return [...trailTo(parentOf(folder)), [lastSegment(folder).slice(0, -1), keyHref(folder)]];
}
