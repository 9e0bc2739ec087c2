// Line icons on a grid of 16.

import { svg } from "../lib/dom.js";

/** @param {number} x @param {number} y @param {number} r */
const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  passing: `${ring(8, 8, 6)}M5.5 8.2l1.8 1.8 3.2-3.6`,
  warning: "M8 2.2l6.3 11.1H1.7zM8 6.6v3M8 11.4v.1",
  critical: "M5.5 2h5L14 5.5v5L10.5 14h-5L2 10.5v-5zM6 6l4 4M10 6l-4 4",
  unknown: `${ring(8, 8, 6)}M5.5 8h5`,
  info: `${ring(8, 8, 6)}M8 7.5V11M8 5.1v.1`,
  overview: "M2.5 2.5h4.5v6H2.5zM9.5 2.5h4v3h-4zM9.5 8h4v5.5h-4zM2.5 11H7v2.5H2.5z",
  services: "M8 1.8l5.5 3v6.4l-5.5 3-5.5-3V4.8zM2.5 4.8L8 8l5.5-3.2M8 8v6.2",
  nodes: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h.1M4.5 11.25h.1",
  topology: `${ring(3.5, 8, 1.8)}${ring(12.5, 3.5, 1.8)}${ring(12.5, 12.5, 1.8)}M5.2 7.2l5.6-2.9M5.2 8.8l5.6 2.9`,
  intentions: "M2 5h11M10.5 2.5L13 5l-2.5 2.5M14 11H3M5.5 8.5L3 11l2.5 2.5",
  kv: "M5.5 2.5C3 2.5 5 8 2.2 8 5 8 3 13.5 5.5 13.5M10.5 2.5c2.5 0 .5 5.5 3.3 5.5-2.8 0-.8 5.5-3.3 5.5",
  acl: "M3 7h10v6.5H3zM5.2 7V5a2.8 2.8 0 0 1 5.6 0v2",
  cluster: `${ring(8, 3.8, 2)}${ring(3.6, 11.8, 2)}${ring(12.4, 11.8, 2)}M7 5.6L4.6 10M9 5.6l2.4 4.4M5.6 11.8h4.8`,
  doctor: "M1.5 8.5h3l2-5.5 3 10 2-4.5h3",
  search: `${ring(7, 7, 4.5)}M10.5 10.5L14 14`,
  folder: "M2 3.5h4l1.5 2H14v7.5H2z",
  file: "M3.5 2h6l3 3v9h-9zM9.5 2v3h3",
  theme: `${ring(8, 8, 6)}M8 2v12M8 5h5M8 8h6M8 11h5`,
  keyboard: "M1.5 4h13v8.5h-13zM4.5 6.8h.1M8 6.8h.1M11.5 6.8h.1M5 9.8h6",
  user: `${ring(8, 5.2, 2.7)}M2.8 14c.4-5.2 10-5.2 10.4 0`,
  plus: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  up: "M4 10l4-4 4 4",
  left: "M10 4L6 8l4 4",
  right: "M6 4l4 4-4 4",
  arrow: "M2.5 8h11M10 4.5L13.5 8 10 11.5",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  layers: "M2.5 4h11M4.5 8h7M6.5 12h3",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name @param {{x?: number, y?: number}} [place] Within a drawing. */
export function icon(name, place) {
  const box = { viewBox: "0 0 16 16", width: 16, height: 16, ...place };
  return svg(
    "svg",
    { class: `icon icon-${name}`, "aria-hidden": "true", ...box },
    svg("path", { d: PATHS[name] }),
  );
}
