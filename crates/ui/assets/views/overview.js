// The first page: what is failing, and where to look next.

/** @import { Folded } from "../lib/health.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Autopilot, CatalogNode, Check, Report, Summary } from "../lib/types.js" */
import { url } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { byName, count, number } from "../lib/format.js";
import { STATUSES, foldSidecars, statusOf } from "../lib/health.js";
import { href } from "../lib/page.js";
import { watch } from "../lib/watch.js";
import { icon } from "../parts/icons.js";
import { empty, heading, notice, section, tile } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { healthBar, status } from "../parts/status.js";
import { list } from "../parts/table.js";
import { instanceHref, nodeHref, serviceHref } from "./catalog/links.js";

const MAX_FINDINGS = 3;
const MAX_SERVICES = 24;
const FAILING = url`/v1/health/state/any?filter=${'Status != "passing"'}`;

/** @param {Page} page */
export function overviewPage(page) {
  const catalog = h("div", "contents");
  const findings = h("div", "stack");
  const wall = h("div", "stack");
  const tiles = h(
    "div",
    "tiles",
    catalog,
    polledTile(page, "Servers", "cluster", "/v1/operator/autopilot/health", describeServers),
    polledTile(page, "Doctor", "doctor", "/v1/internal/ui/doctor", (report) => {
      patch(findings, symptoms(report));
      return describeReport(report);
    }),
  );
  const failing = failingChecks(page);
  const details = h("div", "stack wide", section("Failing checks", failing), wall);
  const paths = ["/v1/internal/ui/services", "/v1/catalog/nodes", FAILING];

  /** @param {[Summary[], CatalogNode[], Check[]]} data */
  function draw([summaries, nodes, checks]) {
    const services = foldSidecars(summaries);
    patch(catalog, catalogTiles(services, nodes, checks));
    // To a token that sees no node, "nothing is failing" would be false comfort.
    details.hidden = !nodes.length;
    failing.show(checks.toSorted((a, b) => byName(a.ServiceName, b.ServiceName)));
    patch(wall, services.length > 0 && serviceWall(services));
  }
  return [heading("Overview"), live(page, paths, [tiles, findings, details], draw)];
}

/** @param {Report} report */
function symptoms({ Findings }) {
  return Findings.slice(0, MAX_FINDINGS).map(({ Symptom }) =>
    notice("warning", Symptom, " ", h("a", { href: href(["doctor"]) }, "See the cause and fix")),
  );
}

/** @param {Folded[]} services */
function serviceWall(services) {
  const ranked = STATUSES.flatMap((wanted) => services.filter((it) => it.status === wanted));
  const bricks = ranked
    .slice(0, MAX_SERVICES)
    .map((it) =>
      h(
        "a",
        { class: `tile ${it.status}`, href: serviceHref(it.Name), "data-key": it.Name },
        h("span", "name", icon(it.status), h("span", "clip", it.Name)),
        healthBar(it),
      ),
    );
  const all = h("a", { href: href(["services"]) }, `All ${count(services.length, "service")}`);
  return section("Services", h("div", "wall", bricks), ranked.length > MAX_SERVICES && all);
}

/** @param {Folded[]} services @param {CatalogNode[]} nodes @param {Check[]} failing */
function catalogTiles(services, nodes, failing) {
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
    countTile("Services", "services", services.length, states),
    countTile(
      "Instances",
      "services",
      sum((it) => it.InstanceCount),
      instances,
    ),
    countTile("Nodes", "nodes", nodes.length, [critical.size, onlyWarning.length]),
  ];
}

/** @param {string} label @param {string} target @param {number} total @param {number[]} failing */
function countTile(label, target, total, failing) {
  const detail = total ? failures(failing) : status("unknown", "None visible");
  return tile(label, number(total), detail, href([target]));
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
      ["Check", (it) => it.Name, "w15"],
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
