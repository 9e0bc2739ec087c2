// Every service, with its sidecars folded in.

/** @import { Folded } from "../../lib/health.js" */
/** @import { Page } from "../../lib/page.js" */
import { h } from "../../lib/dom.js";
import { foldSidecars, summaryStatus } from "../../lib/health.js";
import { badge, chips, empty, heading } from "../../parts/layout.js";
import { live } from "../../parts/live.js";
import { healthBar, status } from "../../parts/status.js";
import { list } from "../../parts/table.js";
import { instancePage } from "./instance.js";
import { serviceHref } from "./links.js";
import { servicePage } from "./service.js";

/** @param {Page} page */
export function servicesPage(page) {
  const [, name, tab, node, id] = page.segments;
  if (id) return instancePage(page, name, node, id);
  if (name) return servicePage(page, name, tab);
  const services = list(page, {
    noun: "services",
    columns: [
      ["Service", (it) => it.Name, "w20"],
      ["Status", (it) => status(it.status), "narrow"],
      ["Instances", healthBar, "bars"],
      ["Mesh", mesh, "w20"],
      ["Tags", (it) => h("span", "chips", it.ExternalSources.map(badge), chips(it.Tags, 4))],
    ],
    key: (/** @type {Folded} */ it) => it.Name,
    href: (it) => serviceHref(it.Name),
    text: (it) => [it.Name, it.Kind, ...it.Tags, ...it.ExternalSources],
    status: (it) => it.status,
    none: () => empty("services", "No services", "A service appears here as soon as it registers."),
  });
  return [
    heading("Services"),
    live(page, ["/v1/internal/ui/services"], services, ([all]) => services.show(foldSidecars(all))),
  ];
}

/** @param {Folded} service */
function mesh(service) {
  const sidecars = service.sidecars.map((sidecar) => {
    const state = summaryStatus(sidecar);
    const kind = sidecar.TransparentProxy ? "Transparent proxy" : "Sidecar";
    const label = state === "passing" ? kind : `${kind} ${state}`;
    return h("a", { href: serviceHref(sidecar.Name) }, status(state, label));
  });
  const native = service.ConnectNative && badge("native");
  return h("span", "chips", service.Kind && badge(service.Kind), native, sidecars);
}
