// The samples that the selectors and the timeline let through.
import { KIND } from "./kinds.js";
import { UNIT } from "./units.js";

export const NO_LABEL = "(none)";

/**
 * @typedef {object} Choice
 * @property {number} event
 * @property {string} thread a thread's label, a pool's name, or ""
 * @property {[string, string][]} labels
 * @property {[number, number] | null} slots the first, and the one after the last
 * @property {string} widths in a comparison: "before", "after" or "" for both
 */

/** An item is one of the profile's totals, as far as it lies in the range. They are sorted by node. */
export class Chosen {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {import("./shape.js").Shape} shape
   * @param {Choice} choice
   * @param {import("./diff.js").Runs | null} runs
   */
  constructor(profile, shape, choice, runs) {
    const { totals } = profile;
    this.profile = profile;
    this.shape = shape;
    const threadPasses = profile.threads.map(({ label, pool }) => !choice.thread || label === choice.thread || pool === choice.thread);
    const labelsPass = profile.labelSets.map((set, id) => choice.labels.every(([key, value]) => (set.get(key) ?? NO_LABEL) === value) && (!runs || runs.ofLabels[id] >= 0));
    /** By total, whatever the range. */
    this.passes = new Uint8Array(totals.event.length);
    /** Whether samples stand in for weights, because there are none. */
    this.byCount = true;
    for (let id = 1; id < totals.event.length; id++) {
      if (totals.event[id] !== choice.event) continue;
      this.passes[id] = Number(threadPasses[totals.thread[id]] && labelsPass[totals.labels[id]]);
      this.byCount &&= totals.weight[id] <= 0;
    }

    /** What to divide a weight by, for one run's part of it. */
    this.divisor = this.byCount || profile.events[choice.event].unit === UNIT.events ? profile.runCount : 1;

    const { count, weight } = choice.slots ? this.within(choice.slots) : totals;
    /** @type {number[]} */
    const ids = [];
    for (let id = 1; id < count.length; id++) if (this.passes[id] && count[id] > 0) ids.push(id);
    this.total = new Int32Array(ids).sort((a, b) => shape.nodeOfTotal[a] - shape.nodeOfTotal[b]);
    this.size = ids.length;
    this.node = this.total.map((id) => shape.nodeOfTotal[id]);
    this.run = this.total.map((id) => runs?.ofLabels[totals.labels[id]] ?? 0);
    this.samples = new Float64Array(this.size);
    this.weight = new Float64Array(this.size);
    /** What widths go by: the weight or, in a comparison, its part in its side's mean. */
    this.value = new Float64Array(this.size);
    this.allSamples = 0;
    this.allValue = 0;
    this.total.forEach((id, item) => {
      this.allSamples += this.samples[item] = count[id];
      this.weight[item] = (this.byCount ? count[id] : Math.max(0, weight[id])) / this.divisor;
      this.allValue += this.value[item] = this.weight[item] * (runs?.shareOf(this.run[item], choice.widths) ?? 1);
    });

    this.kindOfNode = new Uint8Array(shape.count).fill(KIND.java);
    this.kindOfName = new Uint8Array(profile.names.length).fill(KIND.java);
    this.voteOnKinds();
  }

  /** @param {[number, number]} slots */
  within([first, end]) {
    const { moments } = this.profile;
    const count = new Float64Array(this.passes.length);
    const weight = new Float64Array(this.passes.length);
    for (let id = 1; id < moments.slot.length; id++) {
      if (moments.slot[id] < first || moments.slot[id] >= end) continue;
      count[moments.total[id]] += moments.count[id];
      weight[moments.total[id]] += moments.weight[id];
    }
    return { count, weight };
  }

  /** Where a method ran in several tiers, it takes the colour of the majority (Boyer and Moore). */
  voteOnKinds() {
    const { frames, stacks, totals } = this.profile;
    const { callers, nodeOfStack, name: nameOfNode } = this.shape;
    const votes = new Float64Array(callers.length);
    this.total.forEach((id, item) => (votes[totals.stack[id]] += this.samples[item]));
    const nodeLead = new Float64Array(this.kindOfNode.length);
    const nameLead = new Float64Array(this.kindOfName.length);
    for (let stack = callers.length - 1; stack > 0; stack--) {
      if (votes[stack] === 0) continue;
      votes[callers[stack]] += votes[stack];
      const frame = stacks.frame[stack];
      if (nameOfNode[nodeOfStack[stack]] !== frames.name[frame]) continue;
      vote(this.kindOfNode, nodeLead, nodeOfStack[stack], frames.kind[frame], votes[stack]);
      vote(this.kindOfName, nameLead, frames.name[frame], frames.kind[frame], votes[stack]);
    }
  }

  /**
   * @param {Uint8Array} matches by name
   * @param {import("./roots.js").Roots} roots
   * @returns {Uint8Array} by total: whether its stack has a frame that matches
   */
  matching(matches, roots) {
    const { count, parent, name, nodeOfTotal } = this.shape;
    const under = new Uint8Array(count);
    for (let node = 1; node < count; node++) under[node] = under[parent[node]] | matches[name[node]];
    return this.passes.map((passes, id) => passes && (under[nodeOfTotal[id]] || roots.match(id, matches)));
  }
}

/**
 * @param {Uint8Array} winners
 * @param {Float64Array} leads
 * @param {number} at
 * @param {number} kind
 * @param {number} votes
 */
function vote(winners, leads, at, kind, votes) {
  leads[at] += winners[at] === kind ? votes : -votes;
  if (leads[at] >= 0) return;
  leads[at] = -leads[at];
  winners[at] = kind;
}
