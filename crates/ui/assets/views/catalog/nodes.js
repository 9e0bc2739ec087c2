// Every node, and one node with its checks and instances.

/** @import { Page } from "../../lib/page.js" */
/** @import { CatalogNode, Check, Instance, Service } from "../../lib/types.js" */
import { url } from "../../lib/api.js";
import { h, patch } from "../../lib/dom.js";
import { byName, count, pairs } from "../../lib/format.js";
import { healthOf, statusOf, worst } from "../../lib/health.js";
import { href } from "../../lib/page.js";
import { chips, empty, facts, heading, mono, section } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { checkCards, firstFailure, status } from "../../parts/status.js";
import { list } from "../../parts/table.js";
import { instanceHref, nodeHref, serviceHref } from "./links.js";
import { addressOf } from "./service.js";

// The passing checks of services are most checks, and the list has no use for them.
const TELLING = url`/v1/health/state/any?filter=${'ServiceID == "" or Status != "passing"'}`;

/** @typedef {{node: CatalogNode, own: Check[], ofServices: Check[]}} Row */

/** @param {Page} page */
export function nodesPage(page) {
  if (page.segments[1]) return nodePage(page, page.segments[1]);
  const nodes = list(page, {
    noun: "nodes",
    columns: [
      ["Node", ({ node }) => node.Node, "w20"],
      ["Status", ({ own }) => nodeStatus(own), "narrow"],
      ["Address", ({ node }) => mono(node.Address), "w15"],
      ["Failing", failing],
      ["Metadata", ({ node }) => chips(ownMeta(node), 3)],
    ],
    key: (/** @type {Row} */ { node }) => node.Node,
    href: ({ node }) => nodeHref(node.Node),
    text: ({ node }) => [node.Node, node.Address, node.ID, ...pairs(node.Meta)],
    status: ({ own }) => worst(own.map(statusOf)),
    labels: { unknown: "No checks" },
    none: () => empty("nodes", "No nodes", "None is registered, or this token sees none."),
  });

  /** @param {[CatalogNode[], Check[]]} data */
  function draw([all, checks]) {
    const byNode = Map.groupBy(checks, (check) => check.Node);
    const rows = all.map((node) => {
      const found = byNode.get(node.Node) ?? [];
      const own = found.filter((check) => !check.ServiceID);
      return { node, own, ofServices: found.filter((check) => check.ServiceID) };
    });
    nodes.show(
      rows.sort(
        (a, b) => b.ofServices.length - a.ofServices.length || byName(a.node.Node, b.node.Node),
      ),
    );
  }
  return [heading("Nodes"), live(page, ["/v1/catalog/nodes", TELLING], nodes, draw)];
}

/** @param {Check[]} own */
function nodeStatus(own) {
  return own.length ? status(healthOf(own)) : status("unknown", "No checks");
}

/** @param {Row} row */
function failing({ own, ofServices }) {
  const services = count(ofServices.length, "service check");
  return firstFailure(own) ?? (ofServices.length > 0 && status(healthOf(ofServices), services));
}

/**
 * Without what every agent says of itself.
 * @param {CatalogNode} node
 */
function ownMeta(node) {
  return pairs(node.Meta).filter((pair) => !pair.startsWith("consul-"));
}

/** @param {Page} page @param {string} name */
function nodePage(page, name) {
  const summary = h("div", "stack wide");
  const instances = list(page, {
    noun: "instances",
    columns: [
      ["Instance", (it) => it.Service.ID, "w20"],
      ["Status", (it) => status(healthOf(it.Checks)), "narrow"],
      ["Service", ({ Service }) => h("a", { href: serviceHref(Service.Service) }, Service.Service)],
      ["Address", (it) => mono(addressOf(it)), "w15"],
      ["Failing check", (it) => firstFailure(it.Checks)],
    ],
    key: (/** @type {Instance} */ it) => it.Service.ID,
    href: ({ Node, Service }) => instanceHref(Service.Service, Node.Node, Service.ID),
    text: (it) => [it.Service.ID, it.Service.Service, addressOf(it), ...(it.Service.Tags ?? [])],
    status: (it) => healthOf(it.Checks),
    none: () => empty("services", "No instances"),
  });
  const hosted = section("Instances", instances);

  /**
   * @param {[{Node: CatalogNode, Services: Record<string, Service>} | null, Check[] | null]} data
   */
  function draw([found, checks]) {
    hosted.hidden = !found;
    if (!found)
      return patch(summary, h("div", "card", empty("nodes", "This node is not registered")));
    const { Node, Services } = found;
    const byService = Map.groupBy(checks ?? [], (check) => check.ServiceID);
    const own = byService.get("") ?? [];
    const about = facts([
      ["Status", nodeStatus(own)],
      ["Address", mono(Node.Address)],
      ["ID", mono(Node.ID)],
      ["Tagged addresses", chips(pairs(Node.TaggedAddresses))],
      ["Metadata", chips(pairs(Node.Meta))],
    ]);
    patch(summary, h("div", "card item", about), section("Node checks", checkCards(own)));
    const services = Object.values(Services).sort((a, b) => byName(a.ID, b.ID));
    instances.show(
      services.map((it) => ({
        Node,
        Service: it,
        Checks: [...own, ...(byService.get(it.ID) ?? [])],
      })),
    );
  }
  const paths = [url`/v1/catalog/node/${name}`, url`/v1/health/node/${name}`];
  return [
    heading(name, { trail: [["Nodes", href(["nodes"])]] }),
    live(page, paths, [summary, hosted], draw),
  ];
}
