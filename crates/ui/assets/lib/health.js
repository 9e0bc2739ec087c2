// What checks add up to.

/** @import { Check, Status, Summary } from "./types.js" */

/** @type {Status[]} Worst first. */
export const STATUSES = ["critical", "warning", "passing", "unknown"];

/** @param {Check} check @returns {Status} */
export function statusOf({ Status }) {
  return Status === "passing" || Status === "warning" ? Status : "critical";
}

/** @param {Status[]} statuses */
export function worst(statuses) {
  return STATUSES.find((status) => statuses.includes(status)) ?? "unknown";
}

/**
 * An instance without checks is served, so it counts as passing.
 * @param {Check[]} checks
 */
export function healthOf(checks) {
  return worst([...checks.map(statusOf), "passing"]);
}

/** @param {Check[]} checks */
export function worstFirst(checks) {
  return STATUSES.flatMap((status) => checks.filter((check) => statusOf(check) === status));
}

/** @param {Summary} summary @returns {Status} */
export function summaryStatus(summary) {
  if (summary.InstancesCritical) return "critical";
  if (summary.InstancesWarning) return "warning";
  return summary.InstanceCount ? "passing" : "unknown";
}

/** @typedef {Summary & {sidecars: Summary[], status: Status}} Folded */

/**
 * Puts each sidecar with the service that it stands for. One whose service is absent stays listed.
 * @param {Summary[]} summaries
 * @returns {Folded[]}
 */
export function foldSidecars(summaries) {
  /** @type {Map<string, Summary[]>} */
  const sidecars = new Map();
  for (const it of summaries) if (!it.ProxyFor.length) sidecars.set(it.Name.toLowerCase(), []);
  const listed = summaries.filter((summary) => {
    const owners = summary.ProxyFor.map((name) => sidecars.get(name.toLowerCase()));
    for (const owner of owners) owner?.push(summary);
    return !owners.length || owners.includes(undefined);
  });
  return listed.map((summary) => {
    const own = sidecars.get(summary.Name.toLowerCase()) ?? [];
    return { ...summary, sidecars: own, status: worst([summary, ...own].map(summaryStatus)) };
  });
}
