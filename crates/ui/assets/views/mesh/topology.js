// Who calls whom and whether they may: a drawing, and the same as a list.

/** @import { Child } from "../../lib/dom.js" */
/** @import { Page } from "../../lib/page.js" */
/** @import { Folded } from "../../lib/health.js" */
/** @import { Intention, Status, Summary } from "../../lib/types.js" */
/** @import { Judged } from "./drawing.js" */
/** @import { Connection } from "./graph.js" */
/** @import { Verdict } from "./verdict.js" */
import { read, url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { foldSidecars } from "../../lib/health.js";
import { href } from "../../lib/page.js";
import { hasToken, session } from "../../lib/session.js";
import { empty, heading, notice } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { list } from "../../parts/table.js";
import { drawing } from "./drawing.js";
import { connectionsOf, touches } from "./graph.js";
import { displayName, intentionHref } from "./intentions.js";
import { pairKey, verdictLabel, verdictOf } from "./verdict.js";

const MAX_DRAWN = 80;
const MAX_ASKED = 25;

/** @type {Record<Verdict, Status>} */
const RANKS = { deny: "critical", requests: "passing", allow: "passing", unknown: "unknown" };

/** @param {Page} page */
export function topologyPage(page) {
  return [heading("Topology", { about: "Who calls whom, and whether they may." }), topology(page)];
}

/** @param {Page} page @param {string} [focus] Only this service and its neighbours. */
export function topology(page, focus) {
  /** @type {Folded[]} */
  let services = [];
  let latest = 0;
  const connections = connectionList(page, (found) => {
    if (found.length <= MAX_DRAWN) return found.length > 0 && drawing(found, services, focus);
    const total = count(found.length, "connection");
    return notice("info", `${total} are too many to draw. Search, or open one service's topology.`);
  });

  /** @param {[Summary[], Intention[]]} data @param {boolean} filtered */
  async function draw([summaries, intentions], filtered) {
    const turn = ++latest;
    services = foldSidecars(summaries);
    const all = connectionsOf(services, intentions).filter((it) => !focus || touches(it, focus));
    // A request without a token is not told that ACLs left something out.
    const judged = await judge(all, filtered || Boolean(session.acls && !hasToken()), page.signal);
    if (turn === latest) connections.show(judged);
  }
  const paths = ["/v1/internal/ui/services", "/v1/connect/intentions"];
  return live(page, paths, connections, draw);
}

/**
 * Only the servers know the default policy, so they are asked about one connection that it
 * decides. If ACLs hide intentions, one of those may decide instead, so each is asked about.
 * @param {Connection[]} connections
 * @param {boolean} partial
 * @param {AbortSignal} signal
 * @returns {Promise<Judged[]>}
 */
async function judge(connections, partial, signal) {
  const open = connections.filter((it) => !it.intention);
  /** @type {Map<Connection, Verdict>} */
  const answers = new Map();
  for (const it of open.slice(0, partial ? MAX_ASKED : 1)) {
    const path = url`/v1/connect/intentions/check?source=${it.source}&destination=${it.destination}`;
    const answer = await read(path, { signal }).catch(() => null);
    if (answer) answers.set(it, answer.Allowed ? "allow" : "deny");
  }
  return connections.map((it) => {
    const verdict = it.intention ? verdictOf(it.intention) : answers.get(partial ? it : open[0]);
    return { ...it, verdict: verdict ?? "unknown" };
  });
}

/** @param {Page} page @param {(found: Judged[]) => Child} summary */
function connectionList(page, summary) {
  /** @param {Judged} it */
  const reason = ({ intention }) =>
    intention
      ? h(
          "a",
          { href: intentionHref(intention) },
          `${intention.SourceName} → ${intention.DestinationName}`,
        )
      : h("span", "muted", "None");
  /** @param {Judged} it */
  const diagnose = ({ source: from, destination: to }) =>
    ![from, to].includes("*") && h("a", { href: href(["doctor"], { from, to }) }, "Diagnose");
  return list(page, {
    noun: "connections",
    columns: [
      ["Source", (it) => displayName(it.source), "w20"],
      ["Action", (it) => verdictLabel(it.verdict), "narrow"],
      ["Destination", (it) => displayName(it.destination), "w20"],
      ["Known from", (it) => (it.declared ? "Upstream" : "Intention only"), "w15"],
      ["Intention", reason],
      ["Path", diagnose, "narrow"],
    ],
    key: (/** @type {Judged} */ it) => pairKey(it.source, it.destination),
    href: ({ source, destination, intention }) => {
      const own = intention && pairKey(intention.SourceName, intention.DestinationName);
      const page = own === pairKey(source, destination) ? "edit" : "new";
      return href(["intentions", page], { source, destination });
    },
    text: (it) => [it.source, it.destination],
    summary,
    status: (it) => RANKS[it.verdict],
    labels: { critical: "Denied", passing: "Not denied" },
    none: () => empty("topology", "No connections", "Upstreams and intentions are drawn here."),
  });
}
