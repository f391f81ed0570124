// The frames that stand under a stack to say whose it is: its labels, and then its thread.

/**
 * @param {string} pattern with `*` at either end for any text
 * @param {string} key
 */
function keyMatches(pattern, key) {
  const [, start, text, end] = /^(\*?)([^]*?)(\*?)$/.exec(pattern) ?? [];
  return start && end ? key.includes(text) : start ? key.endsWith(text) : end ? key.startsWith(text) : key === text;
}

export class Roots {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {string} patterns of the labels' keys, one a line
   * @param {boolean} byThread
   */
  constructor(profile, patterns, byThread) {
    const wanted = patterns.split("\n").filter(Boolean);
    this.profile = profile;
    this.byThread = byThread;
    this.ofLabels = profile.labelSets.map((set) => wanted.flatMap((pattern) => [...set].filter(([key]) => keyMatches(pattern, key)).map(([key, value]) => profile.rootName(`[${key}=${value}]`))));
  }

  /**
   * @param {number} total
   * @param {number} depth
   * @returns {number} a name, or 0 after the last
   */
  at(total, depth) {
    const { totals, threads } = this.profile;
    const names = this.ofLabels[totals.labels[total]];
    if (depth < names.length) return names[depth];
    return depth === names.length && this.byThread ? threads[totals.thread[total]].name : 0;
  }

  /**
   * @param {number} total
   * @param {Uint8Array} matches by name
   */
  match(total, matches) {
    for (let depth = 0, name; (name = this.at(total, depth)); depth++) if (matches[name]) return 1;
    return 0;
  }
}
