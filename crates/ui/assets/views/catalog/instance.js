// One instance, with the whole output of its checks.

/** @import { Page } from "../../lib/page.js" */
/** @import { Instance, Upstream } from "../../lib/types.js" */
import { url } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { hostPort, pairs } from "../../lib/format.js";
import { healthOf } from "../../lib/health.js";
import { href } from "../../lib/page.js";
import { chips, empty, facts, heading, mono, section } from "../../parts/layout.js";
import { liveView } from "../../parts/live.js";
import { checkCards, status } from "../../parts/status.js";
import { table } from "../../parts/table.js";
import { nodeHref, serviceHref } from "./links.js";
import { addressOf } from "./service.js";

/** @param {Page} page @param {string} name @param {string} node @param {string} id */
export function instancePage(page, name, node, id) {
  const filter = `Node.Node == ${JSON.stringify(node)} and Service.ID == ${JSON.stringify(id)}`;
  const gone = () => h("div", "card", empty("services", "This instance is not registered"));
  return [
    heading(id, {
      trail: [
        ["Services", href(["services"])],
        [name, serviceHref(name)],
      ],
    }),
    liveView(page, [url`/v1/health/service/${name}?filter=${filter}`], ([found]) =>
      found?.length ? details(found[0]) : gone(),
    ),
  ];
}

/** @param {Instance} instance */
function details(instance) {
  const { Node, Service, Checks } = instance;
  const { Weights, Proxy } = Service;
  const proxied = Proxy?.DestinationServiceName;
  const summary = facts([
    ["Status", status(healthOf(Checks))],
    ["Address", mono(addressOf(instance))],
    ["Node", h("a", { href: nodeHref(Node.Node) }, Node.Node)],
    ["Kind", Service.Kind],
    ["Proxy for", proxied && h("a", { href: serviceHref(proxied) }, proxied)],
    ["Mode", Proxy?.Mode],
    ["Weights", Weights && `${Weights.Passing} when passing, ${Weights.Warning} when warning`],
    ["Tags", chips(Service.Tags)],
    ["Metadata", chips(pairs(Service.Meta))],
  ]);
  return [
    h("div", "card item", summary),
    section("Checks", checkCards(Checks)),
    Proxy?.Upstreams?.length ? section("Upstreams", upstreams(Proxy.Upstreams)) : null,
  ];
}

/** @param {Upstream[]} all */
function upstreams(all) {
  /** @param {Upstream} it */
  const listener = (it) =>
    it.LocalBindSocketPath ||
    (it.LocalBindPort ? hostPort(it.LocalBindAddress || "127.0.0.1", it.LocalBindPort) : "");
  /** @param {Upstream} it */
  const destination = ({ DestinationName: name, DestinationType: type }) =>
    type === "prepared_query"
      ? `${name} (prepared query)`
      : h("a", { href: serviceHref(name) }, name);
  const rows = table(
    {
      columns: [
        ["Destination", destination],
        ["Listens on", (it) => mono(listener(it))],
      ],
      key: listener,
    },
    all,
  );
  return h("div", "card scroll", rows);
}
