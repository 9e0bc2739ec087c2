// The servers as autopilot sees them, and every member as gossip does.

/** @import { Page } from "../lib/page.js" */
/** @import { Autopilot, Member, Peer, Server, Status } from "../lib/types.js" */
import { h, patch } from "../lib/dom.js";
import { byName, count, hostPort, number, pairs, time } from "../lib/format.js";
import { watch } from "../lib/watch.js";
import { badge, empty, heading, mono, section, tile } from "../parts/layout.js";
import { live, liveView } from "../parts/live.js";
import { status } from "../parts/status.js";
import { list, table } from "../parts/table.js";
import { nodeHref } from "./catalog/links.js";

/** @type {Record<number, [Status, string]>} By Serf's numbers. */
const MEMBER_STATES = {
  1: ["passing", "Alive"],
  2: ["warning", "Leaving"],
  3: ["unknown", "Left"],
  4: ["critical", "Failed"],
};

/** @param {Page} page */
export function clusterPage(page) {
  return [
    heading("Cluster"),
    liveView(page, ["/v1/operator/autopilot/health"], ([health]) => servers(health)),
    peersWithoutLeader(page),
    section("Members", members(page)),
  ];
}

/** @param {Autopilot} health */
function servers({ Healthy, FailureTolerance, Servers }) {
  const leader = Servers.find((server) => server.Leader);
  const voters = Servers.filter((server) => server.Voter).length;
  const healthy = Servers.filter((server) => server.Healthy).length;
  const verdict = Healthy ? status("passing", "Healthy") : status("critical", "Unhealthy");
  const tiles = [
    tile("Healthy servers", `${healthy} of ${Servers.length}`, verdict),
    tile("Leader", leader?.Name ?? "None", leader && `Term ${number(leader.LastTerm)}`),
    tile("Quorum", Math.floor(voters / 2) + 1, `Of ${count(voters, "voter")}`),
    tile(
      "Failure tolerance",
      FailureTolerance,
      FailureTolerance ? "Can fail without an outage" : status("warning", "No server to spare"),
    ),
  ];
  /** @param {Server} it */
  const role = (it) => (it.Leader ? badge("Leader") : it.Voter ? "Voter" : "Non-voter");
  const rows = table(
    {
      columns: [
        ["Server", (it) => it.Name, "w20"],
        [
          "Status",
          (it) => (it.Healthy ? status("passing", "Healthy") : status("critical", "Unhealthy")),
        ],
        ["Role", role],
        ["Address", (it) => mono(it.Address), "w15"],
        ["Last contact", (it) => (it.Leader ? "–" : it.LastContact.replace(/(\.\d)\d+/, "$1"))],
        ["Log index", (it) => number(it.LastIndex)],
        ["Stable since", (it) => time(it.StableSince), "w20"],
      ],
      key: (it) => it.ID,
      href: (it) => nodeHref(it.Name),
    },
    Servers.toSorted((a, b) => Number(a.Healthy) - Number(b.Healthy) || byName(a.Name, b.Name)),
  );
  return [h("div", "tiles", tiles), section("Servers", h("div", "card scroll", rows))];
}

/**
 * Autopilot answers only from a leader. Without one, this says who must return to elect it.
 * @param {Page} page
 */
function peersWithoutLeader(page) {
  const holder = h("div", "stack");
  /** @param {{data: {Servers: Peer[]}}} reply */
  function draw({ data: { Servers } }) {
    const peers = table(
      {
        columns: [
          ["Server", (it) => it.Node],
          ["Role", (it) => (it.Voter ? "Voter" : "Non-voter")],
          ["Address", (it) => mono(it.Address)],
        ],
        key: (it) => it.ID,
      },
      Servers,
    );
    const led = Servers.some((it) => it.Leader);
    patch(holder, !led && section("Raft peers", h("div", "card scroll", peers)));
  }
  // Autopilot's request fails for the same reasons, and shows them.
  watch("/v1/operator/raft/configuration?stale", page.signal, draw, () => patch(holder));
  return holder;
}

/** @param {Page} page */
function members(page) {
  /** @param {Member} member @returns {[Status, string]} */
  const state = (member) => MEMBER_STATES[member.Status] ?? ["unknown", "Unknown"];
  /** @param {Member} member */
  const role = (member) => (member.Tags?.role === "consul" ? "Server" : "Client");
  const all = list(page, {
    noun: "members",
    columns: [
      ["Member", (it) => it.Name, "w20"],
      ["Status", (it) => status(...state(it))],
      ["Role", role],
      ["Gossip address", (it) => mono(hostPort(it.Addr, it.Port))],
      ["Version", (it) => mono(it.Tags?.build)],
    ],
    key: (/** @type {Member} */ it) => it.Name,
    href: (it) => nodeHref(it.Name),
    text: (it) => [it.Name, it.Addr, role(it), ...pairs(it.Tags)],
    status: (it) => state(it)[0],
    labels: Object.fromEntries(Object.values(MEMBER_STATES)),
    none: () => empty("cluster", "No members", "It takes node:read to see one."),
  });
  return live(page, ["/v1/agent/members"], all, (/** @type {[Member[]]} */ [found]) =>
    all.show(found.toSorted((a, b) => byName(a.Name, b.Name))),
  );
}
