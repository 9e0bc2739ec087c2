// Works out the mesh's connections from its upstreams and intentions.

/** @import { Folded } from "../../lib/health.js" */
/** @import { Intention } from "../../lib/types.js" */
import { byName } from "../../lib/format.js";
import { decider, pairKey } from "./verdict.js";

/**
 * @typedef {object} Connection
 * @property {string} source
 * @property {string} destination
 * @property {boolean} declared Whether it is an upstream, rather than only an intention.
 * @property {Intention | undefined} intention The one that decides it.
 */

/** @param {Folded[]} services @param {Intention[]} intentions @returns {Connection[]} */
export function connectionsOf(services, intentions) {
  const decide = decider(intentions);
  const spellings = new Map(services.map(({ Name }) => [Name.toLowerCase(), Name]));
  /** @param {string} name */
  function spell(name) {
    if (!spellings.has(name.toLowerCase())) spellings.set(name.toLowerCase(), name);
    return spellings.get(name.toLowerCase()) ?? name;
  }

  /** @type {Map<string, Connection>} */
  const found = new Map();
  /** @param {string} from @param {string} to @param {boolean} declared */
  function add(from, to, declared) {
    const [source, destination] = [spell(from), spell(to)];
    const intention = decide(source, destination);
    found.set(pairKey(source, destination), { source, destination, declared, intention });
  }
  for (const it of intentions) add(it.SourceName, it.DestinationName, false);
  for (const service of services) {
    const sources = service.ProxyFor.length ? service.ProxyFor : [service.Name];
    const upstreams = [service, ...service.sidecars].flatMap((it) => it.Upstreams);
    for (const source of sources) for (const upstream of upstreams) add(source, upstream, true);
  }
  // It stands in for the default policy, and is no connection of its own.
  found.delete(pairKey("*", "*"));
  return [...found.values()].sort(
    (a, b) => byName(a.source, b.source) || byName(a.destination, b.destination),
  );
}

/** @param {Connection} connection @param {string} service */
export function touches({ source, destination }, service) {
  return [source, destination].some((name) => name.toLowerCase() === service.toLowerCase());
}
