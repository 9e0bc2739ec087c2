// The first page: what is failing, and where to look next.

/** @import { Page } from "../lib/page.js" */
/** @import { Autopilot, CatalogNode, Check, Report, Summary } from "../lib/types.js" */
import { url } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { byName, count, number } from "../lib/format.js";
import { foldSidecars, statusOf } from "../lib/health.js";
import { href } from "../lib/page.js";
import { watch } from "../lib/watch.js";
import { empty, heading, section, tile } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { status } from "../parts/status.js";
import { list } from "../parts/table.js";
import { instanceHref, nodeHref } from "./catalog/links.js";

const FAILING = url`/v1/health/state/any?filter=${'Status != "passing"'}`;

/** @param {Page} page */
export function overviewPage(page) {
  const catalog = h("div", "contents");
  const tiles = h(
    "div",
    "tiles",
    catalog,
    polledTile(page, "Servers", "cluster", "/v1/operator/autopilot/health", describeServers),
    polledTile(page, "Doctor", "doctor", "/v1/internal/ui/doctor", describeReport),
  );
  const failing = failingChecks(page);
  const paths = ["/v1/internal/ui/services", "/v1/catalog/nodes", FAILING];

  /** @param {[Summary[], CatalogNode[], Check[]]} data */
  function draw([services, nodes, checks]) {
    patch(catalog, catalogTiles(services, nodes, checks));
    failing.show(checks.toSorted((a, b) => byName(a.ServiceName, b.ServiceName)));
  }
  return [
    heading("Overview"),
    live(page, paths, [tiles, section("Failing checks", failing)], draw),
  ];
}

/** @param {Summary[]} summaries @param {CatalogNode[]} nodes @param {Check[]} failing */
function catalogTiles(summaries, nodes, failing) {
  const services = foldSidecars(summaries);
  /** @param {(service: Summary) => number} part */
  const sum = (part) => services.reduce((total, service) => total + part(service), 0);
  /** @param {string} wanted */
  const having = (wanted) => services.filter((service) => service.status === wanted).length;
  /** @param {string} wanted */
  const nodesWith = (wanted) =>
    new Set(failing.filter((it) => !it.ServiceID && statusOf(it) === wanted).map((it) => it.Node));
  const [critical, warning] = [nodesWith("critical"), nodesWith("warning")];
  const onlyWarning = [...warning].filter((node) => !critical.has(node));
  const instances = [sum((it) => it.InstancesCritical), sum((it) => it.InstancesWarning)];
  const states = [having("critical"), having("warning")];
  return [
    tile("Services", number(services.length), failures(states), href(["services"])),
    tile(
      "Instances",
      number(sum((it) => it.InstanceCount)),
      failures(instances),
      href(["services"]),
    ),
    tile(
      "Nodes",
      number(nodes.length),
      failures([critical.size, onlyWarning.length]),
      href(["nodes"]),
    ),
  ];
}

/** @param {number[]} counts */
function failures([critical, warning]) {
  if (!critical && !warning) return status("passing", "None failing");
  return [
    critical > 0 && status("critical", `${number(critical)} critical`),
    warning > 0 && status("warning", `${number(warning)} warning`),
  ];
}

/**
 * These need more permissions than the catalog, so each fails by itself.
 * @param {Page} page
 * @param {string} label
 * @param {string} target
 * @param {string} path
 * @param {(data: any) => [string, HTMLElement]} describe
 */
function polledTile(page, label, target, path, describe) {
  const holder = h("div", "contents");
  /** @param {string} value @param {HTMLElement} detail */
  const show = (value, detail) => patch(holder, tile(label, value, detail, href([target])));
  show("–", status("unknown", "Asking…"));
  watch(
    path,
    page.signal,
    ({ data }) => show(...describe(data)),
    () => show("–", status("unknown", "Not available")),
  );
  return holder;
}

/** @param {Autopilot} health @returns {[string, HTMLElement]} */
function describeServers({ Healthy, FailureTolerance, Servers }) {
  const spare = FailureTolerance ? `Can lose ${FailureTolerance}` : "Healthy, no spare";
  const detail = Healthy ? status("passing", spare) : status("critical", "Unhealthy");
  return [number(Servers.length), detail];
}

/** @param {Report} report @returns {[string, HTMLElement]} */
function describeReport({ Findings, Unchecked }) {
  const total = number(Findings.length);
  if (Findings.length) return [total, status("warning", count(Findings.length, "finding"))];
  if (Unchecked.length) return [total, status("unknown", `${Unchecked.length} not checked`)];
  return [total, status("passing", "No findings")];
}

/** @param {Page} page */
function failingChecks(page) {
  /** @param {Check} check */
  const said = (check) => (check.Output || check.Notes).slice(0, 300);
  return list(page, {
    noun: "failing checks",
    columns: [
      ["Instance or node", (it) => it.ServiceID || it.Node, "w20"],
      ["Status", (it) => status(statusOf(it)), "narrow"],
      ["Node", (it) => h("a", { href: nodeHref(it.Node) }, it.Node), "w15"],
      ["Check", (it) => it.Name, "w20"],
      ["Output", (it) => h("span", { class: "clip mono muted", title: said(it) }, said(it))],
    ],
    key: (/** @type {Check} */ it) => `${it.Node}/${it.CheckID}`,
    href: (it) =>
      it.ServiceID ? instanceHref(it.ServiceName, it.Node, it.ServiceID) : nodeHref(it.Node),
    text: (it) => [it.ServiceName, it.ServiceID, it.Node, it.Name, it.Output],
    status: statusOf,
    none: () => empty("passing", "No check is failing"),
  });
}
