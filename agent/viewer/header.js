// The page's header and legend: the process, the quality of its samples, and any warnings.
import { NOISE_COLOUR, colourOfChange } from "./diff.js";
import { element, make, swatch } from "./dom.js";
import { KIND, KINDS, colourOf } from "./kinds.js";
import { Memo } from "./scene.js";
import { UNIT, amount, counted, duration, percent } from "./units.js";

/**
 * As in agent/profile/quality.c, a stack counts under the marker nearest its leaf.
 * @param {import("./scene.js").Scene} scene
 * @returns {string}
 */
function describeQuality({ profile, eventId }) {
  const { stacks, frames, totals, names } = profile;
  const markers = new Int32Array(stacks.frame.length);
  for (let stack = 1; stack < markers.length; stack++) {
    const frame = stacks.frame[stack];
    markers[stack] = frames.kind[frame] === KIND.marker ? frames.name[frame] : markers[stacks.parent[stack]];
  }
  /** @type {Map<number, number>} */
  const counts = new Map();
  let all = 0;
  totals.stack.forEach((stack, id) => {
    if (totals.event[id] !== eventId) return;
    counts.set(markers[stack], (counts.get(markers[stack]) ?? 0) + totals.count[id]);
    all += totals.count[id];
  });
  const reasons = [...counts].filter(([marker]) => marker).sort((a, b) => b[1] - a[1]);
  const shares = [`${percent(counts.get(0) ?? 0, all)} whole stacks`, ...reasons.map(([marker, count]) => `${names[marker]} ${percent(count, all)}`)];
  return [counted(all, "sample"), ...(all ? shares : [])].join(" · ");
}

export class Header {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.memos = { event: new Memo(), chosen: new Memo(), matching: new Memo() };
    element("notes").append(...scene.profile.data.notes.map((note) => make("li", "", note)));
  }

  show() {
    const { eventId, chosen, matching } = this.scene;
    this.memos.event.of([eventId], () => this.showEvent());
    this.memos.chosen.of([chosen], () => this.showChosen());
    this.memos.matching.of([matching], () => {
      const value = matching ? chosen.value.reduce((sum, part, item) => sum + part * matching[chosen.total[item]], 0) : 0;
      element("matched").textContent = matching ? `Matched ${percent(value, chosen.allValue)}` : "";
    });
  }

  showEvent() {
    const { event, runs, profile } = this.scene;
    const { data } = profile;
    const subject = event.name === "cpu" ? "CPU" : event.name;
    document.title = element("title").textContent = data.title || (runs ? `${subject}, before and after` : subject ? `${subject} profile` : "Profile");
    const isPeriodic = event.interval > (event.unit === UNIT.events ? 1 : 0);
    const facts = [
      runs && `means of ${counted(runs.beforeCount, "run")} before and ${counted(runs.afterCount, "run")} after`,
      profile.runCount > 1 && `amounts per run, of ${profile.runCount}`,
      data.command,
      data.pid && `pid ${data.pid}`,
      data.jvmVersion && `JVM ${data.jvmVersion}`,
      !runs && data.startNs && new Date(data.startNs / 1e6).toLocaleString(),
      !runs && data.durationNs && duration(data.durationNs),
      event.name + (isPeriodic ? ` every ${amount(event.interval, event.unit)}` : "") + (event.engine ? ` by ${event.engine}` : ""),
    ];
    element("process").title = element("process").textContent = facts.filter(Boolean).join(" · ");
    element("quality").textContent = describeQuality(this.scene);
  }

  showChosen() {
    const { chosen, runs, unit, profile, eventId } = this.scene;
    const size = unit === UNIT.events || runs ? "" : ` · ${amount(chosen.allValue, unit)}`;
    element("chosen").textContent = `Showing ${counted(chosen.allSamples, "sample")}${size}`;
    const hasSamples = profile.totals.event.includes(eventId, 1);
    element("empty").textContent = chosen.size ? "" : hasSamples ? "No sample fits this choice." : profile.data.isFiltered ? "No stack passes the filters." : "There are no samples.";

    /** @type {(colour: string, text: string) => HTMLElement} */
    const entry = (colour, text) => make("li", "", swatch(colour), text);
    const present = new Set(profile.frames.kind.subarray(1));
    const entries = runs
      ? [
          entry(colourOfChange({ before: 1, after: 2, isNoise: false }), "more after"),
          entry(colourOfChange({ before: 2, after: 1, isNoise: false }), "less after"),
          entry(NOISE_COLOUR, runs.count > 2 ? "within noise" : "no change (one run a side says nothing of noise)"),
        ]
      : KINDS.flatMap(({ name }, kind) => (present.has(kind) ? [entry(colourOf(kind), name)] : []));
    element("legend").replaceChildren(...entries, make("li", "", make("i", "swatch crossing"), "JNI crossing"));
  }
}
