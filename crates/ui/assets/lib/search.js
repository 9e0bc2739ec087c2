// The search box's language: every word must occur, and no word that follows a minus.

/** @param {string} query @returns {(text: string) => boolean} Takes text in lower case. */
export function matcher(query) {
  const terms = query.toLowerCase().split(/\s+/).filter(Boolean);
  const wanted = terms.filter((term) => !term.startsWith("-"));
  const unwanted = terms.filter((term) => /^-./.test(term)).map((term) => term.slice(1));
  return (text) =>
    wanted.every((term) => text.includes(term)) && !unwanted.some((term) => text.includes(term));
}
