// What the browser keeps for us. It may forbid storage, and then a value lasts until a reload.

/** @type {Map<string, string>} */
const current = new Map();

/** @param {string} name */
export function recall(name) {
  try {
    const key = `tribune.${name}`;
    return current.get(name) ?? sessionStorage.getItem(key) ?? localStorage.getItem(key) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {string} name
 * @param {string} value An empty one is forgotten.
 * @param {"tab" | "browser"} scope
 */
export function keep(name, value, scope) {
  current.set(name, value);
  try {
    const key = `tribune.${name}`;
    sessionStorage.removeItem(key);
    localStorage.removeItem(key);
    if (value) (scope === "tab" ? sessionStorage : localStorage).setItem(key, value);
  } catch {
    // `current` has it.
  }
}
