// Names to suggest where a service is asked for.

import { read } from "../../lib/api.js";

export async function serviceNames() {
  const names = Object.keys(await read("/v1/catalog/services"));
  return names.filter((name) => !name.endsWith("-sidecar-proxy"));
}
