// What intentions say about a connection.

/** @import { Decision, HeaderMatch, Intention, Permission } from "../../lib/types.js" */
import { h } from "../../lib/dom.js";
import { icon } from "../../parts/icons.js";

/** @typedef {"allow" | "deny" | "requests" | "unknown"} Verdict */

export const VERDICTS = /** @type {const} */ ({
  deny: { icon: "critical", label: "Deny" },
  requests: { icon: "layers", label: "By request" },
  allow: { icon: "passing", label: "Allow" },
  unknown: { icon: "unknown", label: "Unknown" },
});

/** @param {Decision} decision @returns {Verdict} */
export function verdictOf({ Action, Permissions }) {
  if (Permissions?.length) return "requests";
  return Action === "allow" ? "allow" : "deny";
}

/** @param {Verdict} verdict */
export function verdictLabel(verdict) {
  return h("span", `status ${verdict}`, icon(VERDICTS[verdict].icon), VERDICTS[verdict].label);
}

/**
 * Names match in any letter case.
 * @param {string} source
 * @param {string} destination
 */
export function pairKey(source, destination) {
  return JSON.stringify([source, destination]).toLowerCase();
}

/**
 * @param {Intention[]} intentions
 * @returns {(source: string, destination: string) => Intention | undefined} The one that decides.
 */
export function decider(intentions) {
  const byPair = new Map(intentions.map((it) => [pairKey(it.SourceName, it.DestinationName), it]));
  return (source, destination) =>
    byPair.get(pairKey(source, destination)) ??
    byPair.get(pairKey("*", destination)) ??
    byPair.get(pairKey(source, "*")) ??
    byPair.get(pairKey("*", "*"));
}

/**
 * Such as `deny GET /admin*`.
 * @param {Permission} permission
 */
export function describePermission({ Action, HTTP }) {
  const { PathExact, PathPrefix, PathRegex, Methods, Header } = HTTP;
  const path = PathExact || (PathPrefix && `${PathPrefix}*`) || (PathRegex && `~${PathRegex}`);
  const headers = Header?.map(describeHeader) ?? [];
  return [Action, Methods?.join(","), path, ...headers].filter(Boolean).join(" ");
}

/** @param {HeaderMatch} header */
function describeHeader({ Name, Invert, Exact, Prefix, Suffix, Contains, Regex }) {
  const value =
    Exact ||
    (Prefix && `${Prefix}*`) ||
    (Suffix && `*${Suffix}`) ||
    (Contains && `*${Contains}*`) ||
    (Regex && `~${Regex}`);
  return `[${Invert ? "not " : ""}${Name}${value ? `: ${value}` : ""}]`;
}
