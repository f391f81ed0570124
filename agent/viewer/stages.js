// A job by its stages and by its executors: how much is Java, how much native, and who stands out.
import { element, make, meter, swatch } from "./dom.js";
import { Grid } from "./grid.js";
import { KIND, colourOf, isJava, isNative } from "./kinds.js";
import { NO_LABEL } from "./selection.js";
import { amount, percent } from "./units.js";

const CODE_PARTS = [
  { title: "Java", kind: KIND.c2 },
  { title: "Native", kind: KIND.native },
  { title: "JVM", kind: KIND.jvm },
  { title: "Kernel", kind: KIND.kernel },
  { title: "Other", kind: KIND.thread },
];
const JVM_PART = 2;
/** How far from the median an executor stands out: by this factor, and by this many standard errors. */
const STANDING_OUT = { factor: 1.5, errors: 4 };
const FINDING_LIMIT = 8;

/** @param {number} kind of the leaf */
function codePartOf(kind) {
  return isJava(kind) || kind === KIND.stub ? 0 : isNative(kind) ? 1 : kind === KIND.jvm ? JVM_PART : kind === KIND.kernel ? 3 : 4;
}

/** The chosen samples that have one value of a label. */
class Group {
  /** @param {string} name */
  constructor(name) {
    this.name = name;
    /** `straddle merge` gives most executors of a large job one label. */
    this.members = Number(/^(\d+) others$/.exec(name)?.[1] ?? 1);
    this.value = 0;
    this.parts = CODE_PARTS.map(() => 0);
    this.inStages = 0;
    this.inferred = 0;
    /** @type {Map<string, Set<string>>} the values of its other labels */
    this.labels = new Map();
  }

  /** @param {string} key */
  valuesOf(key) {
    return [...(this.labels.get(key) ?? [])].sort(byNumber).join(", ");
  }
}

/** @type {(a: string, b: string) => number} */
const byNumber = new Intl.Collator("en", { numeric: true }).compare;

/**
 * The median of the executors beside one.
 * @param {Group[]} executors
 * @param {Group} own
 * @param {(group: Group) => number} measure
 */
function medianBeside(executors, own, measure) {
  const others = executors.filter((group) => group !== own).sort((a, b) => measure(a) - measure(b));
  let left = others.reduce((sum, { members }) => sum + members, 0) / 2;
  return measure(others.find(({ members }) => (left -= members) <= 0) ?? own);
}

export class StageView {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    const { state } = scene;
    this.scene = scene;
    /** @type {Grid<Group>[]} */
    this.grids = ["stage", "executor"].map((key) => new Grid(element(`by-${key}`), ({ name }) => state.set({ [`label.${key}`]: name, view: "flame", zoom: "" }), (sort) => state.set({ [`by-${key}`]: sort })));
    element("stage-parts").append(...CODE_PARTS.map(({ title, kind }) => make("li", "", swatch(colourOf(kind)), title)));
  }

  /** @returns {number[][]} by label set: the chosen value of each part */
  sumBySet() {
    const { chosen, profile } = this.scene;
    const { totals, stacks, frames } = profile;
    /** @type {number[][]} */
    const sums = [];
    chosen.total.forEach((id, item) => {
      let stack = totals.stack[id];
      while (stack && frames.kind[stacks.frame[stack]] === KIND.detail) stack = stacks.parent[stack];
      (sums[totals.labels[id]] ??= CODE_PARTS.map(() => 0))[codePartOf(frames.kind[stacks.frame[stack]])] += chosen.value[item];
    });
    return sums;
  }

  /**
   * @param {number[][]} sums
   * @param {string} key
   */
  groupBy(sums, key) {
    /** @type {Map<string, Group>} */
    const groups = new Map();
    sums.forEach((parts, id) => {
      const labels = this.scene.profile.labelSets[id];
      const name = labels.get(key) ?? NO_LABEL;
      const group = groups.get(name) ?? new Group(name);
      const value = parts.reduce((a, b) => a + b);
      groups.set(name, group);
      parts.forEach((part, at) => (group.parts[at] += part));
      group.value += value;
      group.inStages += labels.has("stage") ? value : 0;
      group.inferred += labels.has("inferred") ? value : 0;
      for (const [other, text] of labels) group.labels.set(other, (group.labels.get(other) ?? new Set()).add(text));
    });
    return [...groups.values()];
  }

  /** @param {Group[]} groups by executor */
  findings(groups) {
    const { chosen, unit } = this.scene;
    const executors = groups.filter(({ name }) => name !== "driver" && name !== NO_LABEL);
    const perSample = chosen.allValue / chosen.allSamples;
    /** @type {(more: number, less: number) => boolean} */
    const exceeds = (more, less) => more > STANDING_OUT.factor * less && more - less > STANDING_OUT.errors * Math.sqrt((more + less) * perSample);
    const found = [];
    for (const own of executors.filter(({ members }) => members === 1)) {
      const who = `Executor ${own.name}${own.valuesOf("host") && ` on ${own.valuesOf("host")}`}`;
      const usual = medianBeside(executors, own, (group) => group.inStages / group.members);
      // Of two, one that does more says it all.
      if (exceeds(own.inStages, usual) || (executors.length > 2 && exceeds(usual, own.inStages))) {
        found.push({ size: Math.abs(own.inStages - usual), text: `${who} has ${amount(own.inStages, unit)} in stages, against a median of ${amount(usual, unit)} on the others.` });
      }
      const jvmShare = medianBeside(executors, own, (group) => group.parts[JVM_PART] / (group.value || 1));
      const excess = own.parts[JVM_PART] - jvmShare * own.value;
      if (exceeds(own.parts[JVM_PART], jvmShare * own.value) && excess > own.value / 10) {
        found.push({ size: excess, text: `${who} has ${percent(own.parts[JVM_PART], own.value)} in the JVM itself, such as its collector and compilers, against a median of ${percent(jvmShare, 1)} on the others.` });
      }
    }
    return found.sort((a, b) => b.size - a.size).slice(0, FINDING_LIMIT).map(({ text }) => make("li", "", text));
  }

  show() {
    const { unit } = this.scene;
    const sums = this.sumBySet();
    const executors = this.groupBy(sums, "executor");
    element("stage-findings").replaceChildren(...this.findings(executors));
    /** @type {(title: string, key: string, width: string) => import("./grid.js").Column<Group>} */
    const labelColumn = (title, key, width) => ({ title, width, isText: true, cell: (row) => row.valuesOf(key), order: (a, b) => byNumber(a.valuesOf(key), b.valuesOf(key)) });
    this.showTable(this.grids[0], "Stage", this.groupBy(sums, "stage"), [labelColumn("Job", "job", "80px"), labelColumn("Query", "query", "80px")], {
      title: "Inferred",
      width: "90px",
      cell: (row) => (row.inferred ? percent(row.inferred, row.value) : ""),
      order: (a, b) => b.inferred / b.value - a.inferred / a.value,
    });
    this.showTable(this.grids[1], "Executor", executors, [labelColumn("Host", "host", "160px")], {
      title: "In stages",
      width: "90px",
      cell: (row) => (row.inStages ? amount(row.inStages, unit) : ""),
      order: (a, b) => b.inStages - a.inStages,
    });
    this.grids[0].draw(); // its height depends on the other
  }

  /**
   * @param {Grid<Group>} grid
   * @param {string} title
   * @param {Group[]} rows
   * @param {import("./grid.js").Column<Group>[]} labels
   * @param {import("./grid.js").Column<Group>} last
   */
  showTable(grid, title, rows, labels, last) {
    const { chosen, unit, state } = this.scene;
    /** @param {Group} row */
    const bar = (row) => {
      const parts = CODE_PARTS.map(({ kind }) => swatch(colourOf(kind)));
      parts.forEach((part, at) => (part.style.flexGrow = String(row.parts[at] / (row.value || 1))));
      return make("span", "split", ...parts);
    };
    /** @type {import("./grid.js").Column<Group>[]} */
    const parts = CODE_PARTS.map((part, at) => ({ title: part.title, width: "80px", cell: (row) => (row.parts[at] ? percent(row.parts[at], row.value) : ""), order: (a, b) => b.parts[at] / b.value - a.parts[at] / a.value }));
    /** @type {import("./grid.js").Column<Group>[]} */
    const columns = [
      { title, width: "110px", isText: true, cell: ({ name }) => name, order: (a, b) => byNumber(a.name, b.name) },
      ...labels,
      { title: "Total", width: "110px", cell: ({ value }) => meter(amount(value, unit), value / chosen.allValue), order: (a, b) => b.value - a.value },
      { title: "", width: "minmax(160px, 1fr)", cell: bar },
      ...parts,
      last,
    ];
    grid.show(columns, rows, state.get(grid.scroller.id) || "Total");
  }

  /** @param {string} key */
  onKey(key) {
    return this.grids[0].onKey(key);
  }
}
