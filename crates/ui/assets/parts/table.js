// A list that searches, filters and pages in memory, and only ever draws one page.

/** @import { Child } from "../lib/dom.js" */
/** @import { Page } from "../lib/page.js" */
/** @import { Status } from "../lib/types.js" */
import { h, patch } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { STATUSES } from "../lib/health.js";
import { matcher } from "../lib/search.js";
import { input } from "./fields.js";
import { icon } from "./icons.js";
import { empty } from "./layout.js";
import { LABELS } from "./status.js";

const PAGE_SIZE = 50;

/**
 * @template Row
 * @typedef {object} Columns
 * @property {[title: string, cell: (row: Row) => Child, style?: string][]} columns
 * @property {(row: Row) => string} key
 * @property {(row: Row) => string} [href] Makes the first cell a link, and the row with it.
 */

/**
 * @template Row
 * @typedef {object} Listing
 * @property {string} noun In the plural.
 * @property {(row: Row) => (string | undefined)[]} text What a search looks through.
 * @property {(row: Row) => Status} [status] Puts the worst first, and offers a filter.
 * @property {Partial<typeof LABELS>} [labels] Other words for the statuses.
 * @property {(rows: Row[]) => Child} [summary] Of all that match. Goes above the rows.
 * @property {() => Child} none Shown when there are no rows at all.
 */

/**
 * The search, filter and page are kept in the address, so a page has one such list.
 * @template Row
 * @param {Page} page
 * @param {Columns<Row> & Listing<Row>} options
 */
export function list(page, options) {
  /** @type {{row: Row, status: Status, text?: string}[]} */
  let items = [];
  const label = `Search ${options.noun}`;
  const search = input(page.get("q"), { type: "search", placeholder: label, "aria-label": label });
  const filters = h("div", { class: "filters", role: "group", "aria-label": "Filter by status" });
  const pager = h("div", "pager end");
  const summary = h("div", "stack");
  const results = h("div", "card scroll");
  search.oninput = () => change({ q: search.value, page: "" });

  /** @param {Record<string, string>} settings */
  function change(settings) {
    page.remember(settings);
    draw();
  }

  function draw() {
    const matches = matcher(page.get("q"));
    const found = page.get("q")
      ? items.filter((it) => matches((it.text ??= options.text(it.row).join("\n").toLowerCase())))
      : items;
    const wanted = page.get("status");
    const shown = wanted ? found.filter((it) => it.status === wanted) : found;
    const pages = Math.ceil(shown.length / PAGE_SIZE);
    const current = Math.max(1, Math.min(parseInt(page.get("page")) || 1, pages));
    const rows = shown.slice((current - 1) * PAGE_SIZE, current * PAGE_SIZE).map((it) => it.row);
    if (options.status) patch(filters, filterButtons(found, wanted));
    if (options.summary) patch(summary, options.summary(shown.map((it) => it.row)));
    patch(pager, pagerButtons(shown.length, current, pages));
    if (rows.length) patch(results, table(options, rows));
    else if (items.length) patch(results, empty("search", `No ${options.noun} match`));
    else patch(results, options.none());
  }

  /** @param {typeof items} found @param {string} wanted */
  function filterButtons(found, wanted) {
    /** @param {string} status @param {Child} label @param {number} total */
    const filter = (status, label, total) => {
      const state = { "data-key": status, "aria-pressed": String(status === wanted) };
      const onclick = () => change({ status, page: "" });
      return h("button", { ...state, onclick }, label, " ", h("span", "muted", number(total)));
    };
    const labels = { ...LABELS, ...options.labels };
    const groups = Map.groupBy(found, (it) => it.status);
    const present = STATUSES.filter((status) => groups.has(status) || status === wanted);
    return [
      filter("", "All", found.length),
      present.map((it) => filter(it, [icon(it), labels[it]], groups.get(it)?.length ?? 0)),
    ];
  }

  /** @param {number} total @param {number} current @param {number} pages */
  function pagerButtons(total, current, pages) {
    if (pages < 2) return null;
    /** @param {"left" | "right"} way @param {string} label @param {number} to */
    const step = (way, label, to) => {
      const exists = to >= 1 && to <= pages;
      const state = { "aria-label": label, "aria-disabled": String(!exists), "data-step": way };
      const onclick = () => exists && change({ page: to > 1 ? String(to) : "" });
      return h("button", { class: "button quiet", ...state, onclick }, icon(way));
    };
    const [first, last] = [(current - 1) * PAGE_SIZE + 1, Math.min(current * PAGE_SIZE, total)];
    return [
      h("span", "muted", `${number(first)}–${number(last)} of ${number(total)}`),
      step("left", "Previous page", current - 1),
      step("right", "Next page", current + 1),
    ];
  }

  /** @param {Row[]} rows In their order within a status. */
  function show(rows) {
    const all = rows.map((row) => ({ row, status: options.status?.(row) ?? "unknown" }));
    items = STATUSES.flatMap((status) => all.filter((it) => it.status === status));
    draw();
  }

  const box = h("div", "search", icon("search"), search, h("kbd", "", "/"));
  const toolbar = h("div", "toolbar", box, filters, pager);
  return Object.assign(h("div", "stack", toolbar, summary, results), { show });
}

/**
 * @template Row
 * @param {Columns<Row>} options
 * @param {Row[]} rows
 */
export function table({ columns, key, href }, rows) {
  const head = columns.map(([title, , style]) => h("th", { scope: "col", class: style }, title));
  const body = rows.map((row) => {
    const cells = columns.map(([, cell], i) =>
      h(
        "td",
        {},
        href && i === 0 ? h("a", { class: "row", href: href(row) }, cell(row)) : cell(row),
      ),
    );
    return h("tr", { "data-key": key(row), onclick: href && followRow }, cells);
  });
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** @param {MouseEvent & {target: Element, currentTarget: Element}} event */
function followRow({ target, currentTarget }) {
  if (target.closest("a, button") || getSelection()?.toString()) return;
  currentTarget.querySelector("a")?.click();
}
