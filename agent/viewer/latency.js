// How long the calls of each traced function took.
import { element, make, meter } from "./dom.js";
import { counted, duration, grouped, percent } from "./units.js";

/** @typedef {{calls: number, totalNs: number, buckets: Map<number, number>}} Histogram */

export class LatencyView {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    /** @type {Map<string, Histogram>} by function; a bucket's key is log2 of its upper bound */
    this.histograms = new Map();
    for (const { group, subject, name, value } of scene.profile.counters) {
      if (group !== "trace") continue;
      const histogram = this.histograms.get(subject) ?? { calls: 0, totalNs: 0, buckets: new Map() };
      this.histograms.set(subject, histogram);
      const bound = /^under_([1-9]\d{0,19})_ns$/.exec(name);
      if (name === "calls") histogram.calls = value;
      else if (name === "total_ns") histogram.totalNs = value;
      else if (bound && value > 0) histogram.buckets.set(Math.round(Math.log2(Number(bound[1]))), value);
    }
  }

  show() {
    element("latency").replaceChildren(...[...this.histograms].map(([name, histogram]) => LatencyView.section(name, histogram)));
  }

  /**
   * @param {string} name
   * @param {Histogram} histogram
   */
  static section(name, { calls, totalNs, buckets }) {
    const sum = [...buckets.values()].reduce((a, b) => a + b, 0);
    const highest = Math.max(...buckets.values());
    const facts = [counted(calls, "call"), `${duration(totalNs)} in all`];
    if (calls) facts.push(`mean ${duration(totalNs / calls)}`);
    const rows = [];
    for (let power = Math.min(...buckets.keys()), below = 0; power <= Math.max(...buckets.keys()); power++) {
      const count = buckets.get(power) ?? 0;
      for (const [title, share] of Object.entries({ median: 0.5, "99%": 0.99 })) {
        if (below < share * sum && below + count >= share * sum) facts.push(`${title} under ${duration(2 ** power)}`);
      }
      below += count;
      rows.push(make("li", "", make("span", "", `under ${duration(2 ** power)}`), make("span", "", grouped(count)), make("span", "faint", percent(below, sum)), meter("", count / highest)));
    }
    const head = make("li", "faint", make("span", "", "Duration"), make("span", "", "Calls"), make("span", "", "Cumulative"));
    return make("section", "", make("h2", "", name), make("p", "faint", facts.join(" · ")), make("ul", "histogram", head, ...rows));
  }

  onKey() {
    return false;
  }
}
