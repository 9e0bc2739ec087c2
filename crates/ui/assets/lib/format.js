// Numbers, times and addresses as people read them.

const numbers = new Intl.NumberFormat("en");
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** Orders `web-2` before `web-10`. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** @param {number} value */
export function number(value) {
  return numbers.format(value);
}

/** @param {number} value @param {string} one @param {string} [many] */
export function count(value, one, many = `${one}s`) {
  return `${number(value)} ${value === 1 ? one : many}`;
}

/** @param {string | undefined} timestamp */
export function time(timestamp) {
  const date = new Date(timestamp ?? "");
  return date.getTime() > 0 ? dates.format(date) : "";
}

/** @param {string} host @param {number} [port] */
export function hostPort(host, port) {
  if (!port) return host;
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

/** @param {Record<string, string> | null | undefined} map */
export function pairs(map) {
  return Object.entries(map ?? {}).flatMap(([key, value]) => (value ? [`${key}=${value}`] : []));
}

/** @param {string} text Separated by commas or white space. */
export function words(text) {
  return text.split(/[\s,]+/).filter(Boolean);
}
