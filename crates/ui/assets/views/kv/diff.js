// The lines in which two texts differ.

import { h } from "../../lib/dom.js";

/** Beyond this many pairs of lines, the part that differs is shown as replaced whole. */
const MAX_PAIRS = 1_000_000;
const MAX_SHOWN = 400;
const CONTEXT = 2;

/** @typedef {[sign: " " | "-" | "+", line: string]} Change */

/** @param {string} before @param {string} after */
export function diff(before, after) {
  const changes = compare(before.split("\n"), after.split("\n"));
  /** @param {number} i */
  const nearChange = (i) =>
    changes.slice(Math.max(0, i - CONTEXT), i + CONTEXT + 1).some(([sign]) => sign !== " ");
  const lines = changes.flatMap(([sign, line], i) => {
    if (!nearChange(i)) return i > 0 && nearChange(i - 1) ? [["span", "…"]] : [];
    return [[{ "-": "del", "+": "ins", " ": "span" }[sign], `${sign} ${line}`]];
  });
  if (lines.length > MAX_SHOWN) lines.splice(MAX_SHOWN, Infinity, ["span", "… and more"]);
  return h(
    "pre",
    { class: "output diff", tabindex: 0 },
    lines.map(([tag, text]) => h(/** @type {"del" | "ins" | "span"} */ (tag), "", text)),
  );
}

/** @param {string[]} a @param {string[]} b @returns {Change[]} */
function compare(a, b) {
  const shorter = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const [x, y] = [a.slice(head, a.length - tail), b.slice(head, b.length - tail)];
  const middle =
    x.length * y.length > MAX_PAIRS ? [...signed("-", x), ...signed("+", y)] : align(x, y);
  return [...signed(" ", a.slice(0, head)), ...middle, ...signed(" ", a.slice(a.length - tail))];
}

/** @param {Change[0]} sign @param {string[]} lines @returns {Change[]} */
function signed(sign, lines) {
  return lines.map((line) => [sign, line]);
}

/**
 * By their longest common subsequence.
 * @param {string[]} a
 * @param {string[]} b
 */
function align(a, b) {
  const common = Array.from({ length: a.length + 1 }, () => new Uint32Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const skipping = Math.max(common[i + 1][j], common[i][j + 1]);
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : skipping;
    }
  }
  /** @type {Change[]} */
  const changes = [];
  let [i, j] = [0, 0];
  while (i < a.length && j < b.length) {
    if (a[i] === b[j]) {
      changes.push([" ", a[i++]]);
      j++;
    } else if (common[i + 1][j] >= common[i][j + 1]) changes.push(["-", a[i++]]);
    else changes.push(["+", b[j++]]);
  }
  return [...changes, ...signed("-", a.slice(i)), ...signed("+", b.slice(j))];
}
