// One service: its instances, its neighbours and its intentions.

/** @import { Page } from "../../lib/page.js" */
/** @import { Instance } from "../../lib/types.js" */
import { url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { byName, hostPort, pairs } from "../../lib/format.js";
import { healthOf } from "../../lib/health.js";
import { href } from "../../lib/page.js";
import { chips, createLink, empty, heading, mono, tabs } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { firstFailure, status } from "../../parts/status.js";
import { list } from "../../parts/table.js";
import { intentionList } from "../mesh/intentions.js";
import { topology } from "../mesh/topology.js";
import { instanceHref, nodeHref } from "./links.js";

/** @type {{path: string, label: string, view: (page: Page, name: string) => HTMLElement}[]} */
const TABS = [
  { path: "instances", label: "Instances", view: instancesOf("service") },
  { path: "proxies", label: "Proxies", view: instancesOf("connect") },
  { path: "topology", label: "Topology", view: topology },
  { path: "intentions", label: "Intentions", view: intentionList },
];

/** @param {Page} page @param {string} name @param {string | undefined} tab */
export function servicePage(page, name, tab) {
  const current = TABS.find(({ path }) => path === tab) ?? TABS[0];
  const create = href(["intentions", "new"], { destination: name });
  return [
    heading(name, {
      trail: [["Services", href(["services"])]],
      actions: tab === "intentions" && createLink("New intention", create),
    }),
    tabs(
      TABS.map(({ path, label }) => [label, href(["services", name, path])]),
      TABS.indexOf(current),
    ),
    current.view(page, name),
  ];
}

/** @param {Pick<Instance, "Node" | "Service">} instance */
export function addressOf({ Node, Service }) {
  return Service.SocketPath || hostPort(Service.Address || Node.Address, Service.Port);
}

/** @param {"service" | "connect"} route */
function instancesOf(route) {
  const noun = route === "service" ? "instances" : "proxies";
  return (/** @type {Page} */ page, /** @type {string} */ name) => {
    const instances = list(page, {
      noun,
      columns: [
        ["Instance", (it) => it.Service.ID, "w20"],
        ["Status", (it) => status(healthOf(it.Checks)), "narrow"],
        ["Node", ({ Node }) => h("a", { href: nodeHref(Node.Node) }, Node.Node), "w15"],
        ["Address", (it) => mono(addressOf(it)), "w15"],
        ["Tags", (it) => chips(it.Service.Tags, 3), "w15"],
        ["Failing check", (it) => firstFailure(it.Checks)],
      ],
      key: (/** @type {Instance} */ it) => `${it.Node.Node}/${it.Service.ID}`,
      href: ({ Node, Service }) => instanceHref(Service.Service, Node.Node, Service.ID),
      text: (it) => [
        it.Service.ID,
        it.Node.Node,
        addressOf(it),
        ...(it.Service.Tags ?? []),
        ...pairs(it.Service.Meta),
        ...it.Checks.map((check) => (check.Status === "passing" ? "" : check.Output)),
      ],
      status: (it) => healthOf(it.Checks),
      none: () => empty("services", `No ${noun}`, "None is registered, or this token sees none."),
    });
    /** @param {[Instance[] | null]} data */
    const draw = ([all]) =>
      instances.show((all ?? []).toSorted((a, b) => byName(a.Service.ID, b.Service.ID)));
    return live(page, [url`/v1/health/${route}/${name}`], instances, draw);
  };
}
