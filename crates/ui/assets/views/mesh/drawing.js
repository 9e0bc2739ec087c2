// Draws connections as boxes and arrows.

/** @import { Folded } from "../../lib/health.js" */
/** @import { Connection } from "./graph.js" */
/** @import { Slot } from "./layers.js" */
/** @import { Verdict } from "./verdict.js" */
import { h, svg } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { href } from "../../lib/page.js";
import { icon } from "../../parts/icons.js";
import { layOut } from "./layers.js";
import { VERDICTS, pairKey } from "./verdict.js";

const BOX = { width: 160, height: 48 };
const GAP = 72;
const ROW = 70;
const MARGIN = 16;
const ARROW = 7;
const MAX_LETTERS = 16;
/** With more, shrinking to fit would make the names too small, so the drawing scrolls. */
const FITTING_COLUMNS = 6;

/** @typedef {Connection & {verdict: Verdict}} Judged */

/** @param {Judged[]} connections @param {Folded[]} services @param {string} [focus] */
export function drawing(connections, services, focus) {
  const names = [...new Set(connections.flatMap((it) => [it.source, it.destination]))];
  const arrows = connections.filter((it) => it.source !== it.destination);
  const { vertices, routes, columns, rows } = layOut(
    arrows.map((it) => [names.indexOf(it.source), names.indexOf(it.destination)]),
    names.length,
  );
  const width = columns * (BOX.width + GAP) - GAP + 2 * MARGIN;
  const height = rows * ROW + 2 * MARGIN;
  const byName = new Map(services.map((service) => [service.Name, service]));
  const picture = svg(
    "svg",
    {
      class: `graph ${columns <= FITTING_COLUMNS ? "fit" : ""}`,
      viewBox: `0 0 ${width} ${height}`,
      width,
      height,
      role: "group",
      "aria-label": "Drawing of the connections",
      onpointerover: highlight,
      onpointerleave: highlight,
    },
    arrows.map((it, i) => edge(it, routes[i], port(routes, i, 0), port(routes, i, -1))),
    names.map((name, i) => vertex(name, vertices[i], byName.get(name), name === focus)),
  );
  return h("figure", "card", h("div", "canvas", picture), legend());
}

/** @param {Slot} slot */
const left = (slot) => MARGIN + slot.column * (BOX.width + GAP);
/** @param {Slot} slot */
const middle = (slot) => MARGIN + slot.row * ROW;

/**
 * How far from its box's middle a route meets it, so that those on one side stay apart.
 * @param {Slot[][]} routes
 * @param {number} index
 * @param {0 | -1} end
 */
function port(routes, index, end) {
  const [box, next] = end ? routes[index].toReversed() : routes[index];
  const sharing = routes
    .map((stops, i) => ({ i, stops: stops[0] === box ? stops : stops.toReversed() }))
    .filter(({ stops }) => stops[0] === box && stops[1].column === next.column)
    .sort((a, b) => a.stops[1].row - b.stops[1].row);
  const spacing = Math.min(11, (BOX.height - 10) / sharing.length);
  return (sharing.findIndex(({ i }) => i === index) - (sharing.length - 1) / 2) * spacing;
}

/**
 * @param {Judged} connection
 * @param {Slot[]} stops
 * @param {number} leaving
 * @param {number} arriving
 */
function edge({ source, destination, verdict, declared }, stops, leaving, arriving) {
  const way = Math.sign(stops[1].column - stops[0].column);
  const last = stops.length - 1;
  const points = stops.map((slot, i) => ({
    entry: left(slot) + (way > 0 ? 0 : BOX.width) - (i === last ? way * ARROW : 0),
    exit: left(slot) + (way > 0 ? BOX.width : 0),
    y: middle(slot) + (i === 0 ? leaving : i === last ? arriving : 0),
  }));
  const curves = points.slice(1).map((to, i) => {
    const from = points[i];
    const x = (from.exit + to.entry) / 2;
    return `H${from.exit}C${x} ${from.y} ${x} ${to.y} ${to.entry} ${to.y}`;
  });
  const [from, to] = points.slice(-2);
  const mark = { x: (from.exit + to.entry) / 2, y: (from.y + to.y) / 2 };
  return svg(
    "g",
    {
      class: `edge ${verdict} ${declared ? "" : "undeclared"}`,
      "data-key": pairKey(source, destination),
      "data-source": source,
      "data-destination": destination,
    },
    svg("title", {}, `${source} → ${destination}: ${VERDICTS[verdict].label}`),
    svg("path", { class: "line", d: `M${points[0].exit} ${points[0].y}${curves.join("")}` }),
    svg("path", {
      class: "head",
      d: `M${to.entry} ${to.y - 4}l${way * ARROW} 4l${-way * ARROW} 4z`,
    }),
    verdict !== "allow" && [
      svg("circle", { cx: mark.x, cy: mark.y, r: 10 }),
      icon(VERDICTS[verdict].icon, { x: mark.x - 8, y: mark.y - 8 }),
    ],
  );
}

/**
 * @param {string} name
 * @param {Slot} slot
 * @param {Folded | undefined} service
 * @param {boolean} focused
 */
function vertex(name, slot, service, focused) {
  const [x, y] = [left(slot), middle(slot) - BOX.height / 2];
  const letters = [...name];
  const label =
    letters.length > MAX_LETTERS ? `${letters.slice(0, MAX_LETTERS - 1).join("")}…` : name;
  const status = service?.status ?? "unknown";
  const target =
    name === "*" ? ["intentions"] : ["services", name, focused ? "instances" : "topology"];
  return svg(
    "a",
    {
      class: `vertex ${status} ${focused ? "focused" : ""}`,
      href: href(target),
      "data-key": name,
      "aria-label": `${name}, ${caption(name, service)}`,
    },
    svg("title", {}, name),
    svg("rect", { x, y, rx: 8, ...BOX }),
    icon(name === "*" ? "services" : status, { x: x + 11, y: y + 16 }),
    svg("text", { x: x + 35, y: y + 21 }, label),
    svg("text", { x: x + 35, y: y + 36, class: "caption" }, caption(name, service)),
  );
}

/** @param {string} name @param {Folded | undefined} service */
function caption(name, service) {
  if (!service) return name === "*" ? "any service" : "not registered";
  const { InstancesPassing: passing, InstanceCount: all, status } = service;
  if (passing === all && status !== "passing") return `sidecar ${status}`;
  return `${number(passing)} of ${number(all)} passing`;
}

/**
 * Dims the arrows that do not touch the box under the pointer.
 * @param {PointerEvent & {target: Element, currentTarget: Element}} event
 */
function highlight({ target, currentTarget }) {
  const name = target.closest(".vertex")?.getAttribute("data-key");
  for (const arrow of currentTarget.querySelectorAll("g")) {
    const { source, destination } = arrow.dataset;
    arrow.classList.toggle("dim", Boolean(name) && name !== source && name !== destination);
  }
}

function legend() {
  /** @param {string} style @param {string} label */
  const line = (style, label) => {
    const sample = svg("path", { class: "line", d: "M1 5h24" });
    return h(
      "span",
      "",
      svg("svg", { class: `edge ${style}`, width: 26, height: 10 }, sample),
      label,
    );
  };
  return h(
    "figcaption",
    "",
    line("allow", "Upstream"),
    line("allow undeclared", "Intention only"),
    h("span", "", icon("critical"), "Denied"),
    h("span", "", icon("layers"), "Decided by request"),
  );
}
