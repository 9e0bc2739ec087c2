// The sections, by the first segment of their address. `g` and then `key` goes to one.

/** @import { Child } from "../lib/dom.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { IconName } from "../parts/icons.js" */
import { aclPage } from "../views/acl/records.js";
import { nodesPage } from "../views/catalog/nodes.js";
import { servicesPage } from "../views/catalog/services.js";
import { clusterPage } from "../views/cluster.js";
import { doctorPage } from "../views/doctor.js";
import { kvPage } from "../views/kv/folder.js";
import { intentionsPage } from "../views/mesh/intentions.js";
import { topologyPage } from "../views/mesh/topology.js";
import { overviewPage } from "../views/overview.js";

/**
 * @type {{path: string, label: string, icon: IconName, key: string, view: (page: Page) =>
 * Child}[]}
 */
export const SECTIONS = [
  { path: "", label: "Overview", icon: "overview", key: "o", view: overviewPage },
  { path: "services", label: "Services", icon: "services", key: "s", view: servicesPage },
  { path: "nodes", label: "Nodes", icon: "nodes", key: "n", view: nodesPage },
  { path: "topology", label: "Topology", icon: "topology", key: "t", view: topologyPage },
  { path: "intentions", label: "Intentions", icon: "intentions", key: "i", view: intentionsPage },
  { path: "kv", label: "Key/value", icon: "kv", key: "k", view: kvPage },
  { path: "acl", label: "Access control", icon: "acl", key: "a", view: aclPage },
  { path: "cluster", label: "Cluster", icon: "cluster", key: "c", view: clusterPage },
  { path: "doctor", label: "Doctor", icon: "doctor", key: "d", view: doctorPage },
];
