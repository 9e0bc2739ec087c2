// One visit to an address: what it says, and how long its watches last.

/** @typedef {Record<string, string | undefined>} Query */

export class Page {
  #visit = new AbortController();
  /** Aborts when the user leaves. */
  signal = this.#visit.signal;
  /** Whether leaving would lose what was typed. */
  hasEdits = () => false;

  /** @param {string} hash */
  constructor(hash) {
    const [path, ...query] = hash.replace(/^#\/?/, "").split("?");
    this.hash = hash || "#/";
    this.segments = path.split("/").map(decode);
    this.query = new URLSearchParams(query.join("?"));
  }

  /** @param {string} name */
  get(name) {
    return this.query.get(name) ?? "";
  }

  /**
   * Puts a setting in the address, without a step in the history.
   * @param {Query} changes
   */
  remember(changes) {
    const query = { ...Object.fromEntries(this.query), ...changes };
    const hash = href(this.segments, query);
    this.query = new Page(hash).query;
    if (hash === this.hash || this.signal.aborted) return;
    this.hash = hash;
    try {
      history.replaceState(null, "", hash);
    } catch {
      // Safari limits how often. The next change catches up.
    }
  }

  /**
   * Moves on after a write, which has made the edits safe.
   * @param {string} hash
   */
  finish(hash) {
    this.hasEdits = () => false;
    if (!this.signal.aborted) location.hash = hash;
  }

  close() {
    this.#visit.abort();
  }
}

/**
 * Every link comes from here, so a name can lead nowhere but within the page.
 * @param {string[]} segments
 * @param {Query} [query]
 */
export function href(segments, query = {}) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return `#/${segments.map(encodeURIComponent).join("/")}${search.size ? `?${search}` : ""}`;
}

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
