// What each function adds up to. A sample counts once for a function, however often that recurses.

/**
 * @typedef {object} FunctionRow
 * @property {number} name
 * @property {number} self
 * @property {number} total
 * @property {number} selfSamples
 * @property {number} samples
 * @property {import("./diff.js").Change} [selfChange]
 * @property {import("./diff.js").Change} [change]
 */

/**
 * @param {import("./selection.js").Chosen} chosen
 * @param {Float64Array} values by item
 * @returns {{self: Float64Array, total: Float64Array}} by name
 */
function sumByName({ shape, profile, node: nodeOfItem }, values) {
  const { count, parent, name, end } = shape;
  const self = new Float64Array(profile.names.length);
  const total = new Float64Array(profile.names.length);
  const sums = new Float64Array(count);
  values.forEach((value, item) => {
    sums[nodeOfItem[item]] += value;
    self[name[nodeOfItem[item]]] += value;
  });
  for (let node = count - 1; node > 0; node--) sums[parent[node]] += sums[node];
  const countedUntil = new Int32Array(profile.names.length);
  for (let node = 1; node < count; node++) {
    if (node < countedUntil[name[node]]) continue;
    countedUntil[name[node]] = end[node];
    total[name[node]] += sums[node];
  }
  return { self, total };
}

/**
 * @param {import("./selection.js").Chosen} chosen
 * @param {import("./diff.js").Runs | null} runs
 * @returns {FunctionRow[]}
 */
export function sumFunctions(chosen, runs) {
  const values = sumByName(chosen, chosen.value);
  const samples = sumByName(chosen, chosen.samples);
  const byRun = runs?.isAfter.map((_, run) => sumByName(chosen, chosen.weight.map((weight, item) => (chosen.run[item] === run ? weight : 0)))) ?? [];
  /** @type {FunctionRow[]} */
  const rows = [];
  samples.total.forEach((count, name) => {
    if (count === 0) return;
    const selfChange = runs?.compare(byRun.map((run) => run.self[name]));
    const change = runs?.compare(byRun.map((run) => run.total[name]));
    rows.push({ name, self: values.self[name], total: values.total[name], selfSamples: samples.self[name], samples: count, selfChange, change });
  });
  return rows;
}

/** Adds items up under keys, each item at most once for a key. */
export class Tally {
  constructor() {
    /** @type {Map<number | string, {key: number | string, value: number, samples: number, item: number}>} */
    this.sums = new Map();
  }

  /**
   * @param {number | string} key
   * @param {import("./selection.js").Chosen} chosen
   * @param {number} item
   */
  add(key, chosen, item) {
    let sum = this.sums.get(key);
    if (!sum) this.sums.set(key, (sum = { key, value: 0, samples: 0, item: -1 }));
    if (sum.item === item) return;
    sum.item = item;
    sum.value += chosen.value[item];
    sum.samples += chosen.samples[item];
  }

  largestFirst() {
    return [...this.sums.values()].sort((a, b) => b.value - a.value);
  }
}

/**
 * Callers and callees are tallied by name, and lines by their text.
 * @param {import("./selection.js").Chosen} chosen
 * @param {number} name
 */
export function examineFunction(chosen, name) {
  const { shape, profile } = chosen;
  const { frames, stacks, totals } = profile;
  const found = { own: new Tally(), callers: new Tally(), callees: new Tally(), lines: new Tally(), selfLines: new Tally() };
  /** @type {string[]} */
  const places = [];
  for (let item = 0; item < chosen.size; item++) {
    let isOnStack = false;
    for (let node = chosen.node[item], below = 0; node; below = node, node = shape.parent[node]) {
      if (shape.name[node] !== name) continue;
      isOnStack = true;
      if (shape.parent[node]) found.callers.add(shape.name[shape.parent[node]], chosen, item);
      if (below) found.callees.add(shape.name[below], chosen, item);
    }
    if (!isOnStack) continue;
    let isSelf = shape.name[chosen.node[item]] === name;
    found.own.add("Total", chosen, item);
    if (isSelf) found.own.add("Self", chosen, item);
    for (let stack = totals.stack[chosen.total[item]]; stack; stack = shape.callers[stack]) {
      const frame = stacks.frame[stack];
      if (frames.name[frame] !== name) continue;
      if (frames.line[frame]) {
        const file = profile.data.strings[frames.file[frame]];
        places[frame] ??= file ? `${file}:${frames.line[frame]}` : `line ${frames.line[frame]}`;
        found.lines.add(places[frame], chosen, item);
        if (isSelf) found.selfLines.add(places[frame], chosen, item);
      }
      isSelf = false;
    }
  }
  return found;
}
