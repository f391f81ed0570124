// Compares the means of two sets of runs. Samples tell theirs by the labels `side` and `run`.
import { amount } from "./units.js";

/**
 * @typedef {object} Change
 * @property {number} before the mean per run
 * @property {number} after
 * @property {boolean} isNoise
 */

export const NOISE_COLOUR = "hsl(210 6% 84%)";

/** Two-sided, at 95%, for 1 to 10 degrees of freedom. */
const CRITICAL_T = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

/** @param {number} freedom */
function criticalT(freedom) {
  if (freedom >= CRITICAL_T.length) return 1.96 + 2.372 / freedom + 3.08 / freedom ** 2;
  const whole = Math.max(1, Math.floor(freedom));
  const [low, high] = [CRITICAL_T[whole - 1], CRITICAL_T[whole]].map(Math.log);
  // Nearly a straight line in these terms.
  return Math.exp(low + (high - low) * (1 / whole - 1 / Math.max(1, freedom)) * whole * (whole + 1));
}

export class Runs {
  /** @param {import("./data.js").Profile} profile */
  constructor(profile) {
    /** @type {Map<string, number>} */
    const ids = new Map();
    /** @type {boolean[]} by run */
    this.isAfter = [];
    /** The run of each set of labels, or -1. */
    this.ofLabels = profile.labelSets.map((set) => {
      const side = set.get("side");
      if (side !== "before" && side !== "after") return -1;
      const key = `${side} ${set.get("run") ?? ""}`;
      if (!ids.has(key)) ids.set(key, this.isAfter.push(side === "after") - 1);
      return ids.get(key) ?? -1;
    });
    this.count = this.isAfter.length;
    this.afterCount = this.isAfter.filter(Boolean).length;
    this.beforeCount = this.count - this.afterCount;
  }

  /**
   * @param {number} run
   * @param {string} widths "before", "after" or "" for both
   * @returns {number} how much of the run's weight goes into a width
   */
  shareOf(run, widths) {
    const isAfter = this.isAfter[run];
    if (widths === (isAfter ? "before" : "after")) return 0;
    return (widths ? 1 : 0.5) / (isAfter ? this.afterCount : this.beforeCount);
  }

  /**
   * Welch's t-test. A side with one run is taken to vary as the other does.
   * @param {ArrayLike<number>} sums by run
   * @returns {Change}
   */
  compare(sums) {
    const counts = [this.beforeCount, this.afterCount];
    const means = [0, 0];
    const squares = [0, 0];
    this.isAfter.forEach((isAfter, run) => (means[+isAfter] += sums[run]));
    const [before, after] = means.map((sum, side) => sum / (counts[side] || 1));
    this.isAfter.forEach((isAfter, run) => (squares[+isAfter] += (sums[run] - (isAfter ? after : before)) ** 2));
    if (Math.max(...counts) < 2 || Math.min(...counts) < 1) return { before, after, isNoise: false };

    const [a, b] = [0, 1].map((side) => {
      const known = counts[side] > 1 ? side : 1 - side;
      return squares[known] / (counts[known] - 1) / counts[side];
    });
    const freedom = Math.min(...counts) < 2 ? this.count - 2 : (a + b) ** 2 / (a ** 2 / (counts[0] - 1) + b ** 2 / (counts[1] - 1));
    return { before, after, isNoise: a + b > 0 && Math.abs(after - before) < criticalT(freedom) * Math.sqrt(a + b) };
  }

  /**
   * @param {import("./tree.js").Tree} tree
   * @param {import("./tree.js").Branch} branch
   * @returns {Change}
   */
  ofBranch({ chosen, order }, branch) {
    if (branch.change) return branch.change;
    const sums = new Float64Array(this.count);
    for (let at = branch.from; at < branch.to; at++) sums[chosen.run[order[at]]] += chosen.weight[order[at]];
    return (branch.change = this.compare(sums));
  }
}

/**
 * Red for more and blue for less, the deeper the greater the change.
 * @param {Change} change
 */
export function colourOfChange({ before, after, isNoise }) {
  if (isNoise || before === after) return NOISE_COLOUR;
  const strength = Math.min(1, (1.5 * Math.abs(after - before)) / Math.max(before, after));
  return `hsl(${after > before ? 12 : 212} 88% ${Math.round(88 - 26 * strength)}%)`;
}

/**
 * @param {Change} change
 * @param {number} unit
 */
export function describeChange({ before, after, isNoise }, unit) {
  if (before === after) return "no change";
  const sign = after > before ? "+" : "−";
  const size = Math.abs(after - before);
  const share = before ? `${sign}${((100 * size) / before).toFixed(1)}%` : "new";
  return `${sign}${amount(size, unit)} (${share}${isNoise ? ", within noise" : ""})`;
}
