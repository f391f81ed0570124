// Shorter spellings of long names, and searching among names.

/**
 * @param {string} name
 * @returns {number} the same on every page
 */
export function hashName(name) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return hash >>> 2;
}

/**
 * Drops what stands in angle brackets. Rust's `<Type as Trait>::f` becomes `Type::f`.
 * @param {string} name
 * @returns {string}
 */
function withoutTypeArguments(name) {
  let result = "";
  let depth = 0;
  let kept = 0; // the depth whose text is kept
  for (const [token] of name.matchAll(/operator(?:<=>|<<=?|>>=?|->\*?|[<>]=?)| as |->|[^]/g)) {
    if (token === "<") {
      if (depth === 0 && result === "") kept = 1;
      else if (depth === kept) result += "<…>";
      depth++;
    } else if (token === ">" && depth > 0) {
      if (--depth === 0) kept = 0;
    } else if (token === " as " && depth === 1) {
      kept = 0;
    } else if (depth === kept) {
      result += token;
    }
  }
  return depth === 0 ? result : name;
}

/**
 * @param {string} name
 * @returns {string[]} from the whole name to the shortest that still tells which function it is
 */
export function spellings(name) {
  if (name.startsWith("[")) return [name];
  if (name.includes("::")) {
    const plain = withoutTypeArguments(name);
    const parts = plain.replaceAll("::<…>", "").replaceAll("<…>", "").split("::");
    let last = parts.length - 1;
    while (last > 1 && parts[last].startsWith("{")) last--; // a closure goes by its function
    return [name, plain, parts.slice(Math.max(0, last - 1)).join("::"), parts.slice(last).join("::")];
  }
  const java = /^((?:[a-z_][\w$]*[/.])+)([A-Z][^]*\.[^]*)$/.exec(name) ?? /^((?:[\w$]+\/)+)([^]*)$/.exec(name);
  if (java) return [name, java[1].replace(/(.)[^/.]*([/.])/g, "$1$2") + java[2], java[2].replace(/[+./]0x[0-9a-f]+/, "")];
  return [name, name.replace(/^Java_(?:[a-z0-9]+_)+(?=[A-Z])/, "")];
}

/**
 * @param {string} name
 * @param {number} letters
 * @returns {string} the longest spelling with at most this many letters, or else the shortest
 */
export function shorten(name, letters) {
  const all = name.length > letters ? spellings(name) : [name];
  return all.find((text) => text.length <= letters) ?? all[all.length - 1];
}

/**
 * Text that is no valid regex is searched for as it stands. Case counts once there is a capital.
 * @param {string[]} names
 * @param {string} query
 * @returns {Uint8Array} 1 for each name that matches
 */
export function matchNames(names, query) {
  const ignoresCase = query === query.toLowerCase();
  /** @type {RegExp | null} */
  let pattern = null;
  try {
    pattern = new RegExp(query, ignoresCase ? "i" : "");
  } catch {
    // Such as `operator(`.
  }
  const matches = Uint8Array.from(names, (name) => Number((ignoresCase ? name.toLowerCase() : name).includes(query) || !!pattern?.test(name)));
  matches[0] = 0; // the root
  return matches;
}
