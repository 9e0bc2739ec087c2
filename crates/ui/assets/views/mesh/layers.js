// Lays a directed graph out from left to right, after Sugiyama: break the cycles, give each
// vertex a column, reserve lanes for long edges, and order the columns to lessen crossings.

const SWEEPS = 6;
const VERTEX_ROWS = 1;
const LANE_ROWS = 0.4;

/**
 * @typedef {object} Slot A vertex, or a lane where an edge passes a column.
 * @property {number} column
 * @property {number} row Of its middle.
 * @property {number} size In rows.
 * @property {Slot[]} before
 * @property {Slot[]} after
 */

/**
 * @param {[from: number, to: number][]} edges Between vertices numbered from 0. No loops.
 * @param {number} count
 * @returns {{vertices: Slot[], routes: Slot[][], columns: number, rows: number}} A route runs from
 *   its edge's source, so leftwards for an edge that closes a cycle.
 */
export function layOut(edges, count) {
  const vertices = assignColumns(edges, count).map((column) => slot(column, VERTEX_ROWS));
  const routes = edges.map(([from, to]) => route(vertices[from], vertices[to]));
  const slots = [...new Set([...vertices, ...routes.flat()])];
  const byColumn = Map.groupBy(slots, (it) => it.column);
  const columns = [...byColumn].sort(([a], [b]) => a - b).map(([, members]) => members);
  for (let sweep = 0; sweep <= SWEEPS; sweep++) {
    const forwards = sweep % 2 === 0;
    for (const column of forwards ? columns : columns.toReversed()) {
      arrange(column, forwards ? "before" : "after");
    }
  }
  const top = Math.min(...slots.map((it) => it.row - it.size / 2));
  for (const it of slots) it.row -= top;
  const rows = Math.max(...slots.map((it) => it.row + it.size / 2));
  return { vertices, routes, columns: columns.length, rows };
}

/** @param {number} column @param {number} size @returns {Slot} */
function slot(column, size) {
  return { column, size, row: 0, before: [], after: [] };
}

/** @param {[number, number][]} edges @param {number} count */
function assignColumns(edges, count) {
  const outgoing = Map.groupBy(edges, ([from]) => from);
  const called = new Set(edges.map(([, to]) => to));
  const all = [...Array(count).keys()];
  /** @type {number[]} Every edge that closes no cycle points later in it. */
  const order = [];
  const seen = new Set();
  /** @param {number} vertex */
  function visit(vertex) {
    if (seen.has(vertex)) return;
    seen.add(vertex);
    for (const [, to] of outgoing.get(vertex) ?? []) visit(to);
    order.unshift(vertex);
  }
  [...all.filter((vertex) => !called.has(vertex)), ...all].forEach(visit);

  const forward = edges.map((edge) => edge.toSorted((a, b) => order.indexOf(a) - order.indexOf(b)));
  const later = Map.groupBy(forward, ([from]) => from);
  const columns = all.map(() => 0);
  for (const vertex of order) {
    for (const [, to] of later.get(vertex) ?? []) {
      columns[to] = Math.max(columns[to], columns[vertex] + 1);
    }
  }
  // One that nothing calls moves up to what it calls, which shortens its edges.
  for (const [vertex, own] of later) {
    if (columns[vertex] === 0) columns[vertex] = Math.min(...own.map(([, to]) => columns[to])) - 1;
  }
  return columns;
}

/** @param {Slot} from @param {Slot} to @returns {Slot[]} */
function route(from, to) {
  if (from.column > to.column) return route(to, from).reverse();
  const length = to.column - from.column - 1;
  const lanes = Array.from({ length }, (_, i) => slot(from.column + i + 1, LANE_ROWS));
  const stops = [from, ...lanes, to];
  for (let i = 1; i < stops.length; i++) {
    stops[i - 1].after.push(stops[i]);
    stops[i].before.push(stops[i - 1]);
  }
  return stops;
}

/**
 * Puts each slot as near the middle of its neighbours as the others allow: slots that would
 * overlap form a block, which is centred on what its members want.
 * @param {Slot[]} column
 * @param {"before" | "after"} side
 */
function arrange(column, side) {
  for (const it of column) if (it[side].length) it.row = mean(it[side].map(({ row }) => row));
  column.sort((a, b) => a.row - b.row);
  /** @type {{members: Slot[], top: number, size: number}[]} */
  const blocks = [];
  for (const it of column) {
    let block = { members: [it], top: it.row - it.size / 2, size: it.size };
    for (let last; (last = blocks.at(-1)) && last.top + last.size > block.top; blocks.pop()) {
      const members = [...last.members, ...block.members];
      const pull = last.top * last.members.length + (block.top - last.size) * block.members.length;
      block = { members, top: pull / members.length, size: last.size + block.size };
    }
    blocks.push(block);
  }
  for (let { members, top } of blocks) {
    for (const it of members) {
      it.row = top + it.size / 2;
      top += it.size;
    }
  }
}

/** @param {number[]} values */
function mean(values) {
  return values.reduce((sum, value) => sum + value) / values.length;
}
