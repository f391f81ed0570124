// The JNI boundary report. The page holds it ready, as `straddle jni` prints it.
import { element, make, swatch } from "./dom.js";
import { Grid } from "./grid.js";
import { KIND, colourOf } from "./kinds.js";
import { shorten } from "./names.js";
import { amount, percent } from "./units.js";

// The report's columns are those of `enum jni_measure`: the parts of a method's time, of which all
// but the last are its own; the time of the counting; and the counts.
const PART_COLOURS = [KIND.native, KIND.marker, KIND.jvm, KIND.c2].map((kind) => colourOf(kind));
const FIRST_COUNT = PART_COLOURS.length + 1;

/** @typedef {{name: string, values: number[]}} NativeMethod */

/**
 * @param {NativeMethod} method
 * @param {number} parts
 */
function sumOfParts({ values }, parts) {
  return values.slice(0, parts).reduce((a, b) => a + b);
}

/** @param {NativeMethod} method */
function splitBar(method) {
  const parts = PART_COLOURS.map(swatch);
  parts.forEach((part, at) => (part.style.flexGrow = String(method.values[at] / (sumOfParts(method, parts.length) || 1))));
  return make("span", "split", ...parts);
}

/** @param {string} text */
function findingItem(text) {
  const end = text.indexOf(": ");
  return Object.assign(make("li", "", make("b", "", shorten(text.slice(0, end), 40)), text.slice(end)), { title: text.slice(0, end) });
}

export class JniView {
  /**
   * @param {import("./state.js").State} state
   * @param {import("./data.js").JniReport} report
   */
  constructor(state, report) {
    this.state = state;
    this.report = report;
    /** @type {Grid<NativeMethod>[]} */
    this.grids = ["jni-times", "jni-counts"].map((id) => new Grid(element(id), ({ name }) => state.set({ function: name }), (sort) => state.set({ [id]: sort })));
    element("jni-findings").append(...report.findings.map(findingItem));
    element("jni-parts").append(...PART_COLOURS.map((colour, part) => make("li", "", swatch(colour), report.columns[part].title)));
  }

  show() {
    /** @param {NativeMethod} method */
    const own = (method) => sumOfParts(method, PART_COLOURS.length - 1);
    this.showTable(this.grids[0], 0, FIRST_COUNT, "Own share", [
      { title: "Own share", width: "104px", cell: (method) => percent(own(method), this.report.total), order: (a, b) => own(b) - own(a) },
      { title: "", width: "160px", cell: splitBar },
    ]);
    this.showTable(this.grids[1], FIRST_COUNT, this.report.columns.length, "Calls", []);
    this.grids[0].draw(); // its height depends on the other
  }

  /**
   * @param {Grid<NativeMethod>} grid
   * @param {number} first of the report's columns
   * @param {number} end
   * @param {string} sort at first
   * @param {import("./grid.js").Column<NativeMethod>[]} extra
   */
  showTable(grid, first, end, sort, extra) {
    const rows = this.report.methods.filter(({ values }) => values.slice(first, end).some(Boolean));
    /** @type {import("./grid.js").Column<NativeMethod>[]} */
    const columns = [
      { title: "Native method", width: "minmax(300px, 1fr)", isText: true, cell: ({ name }) => Object.assign(make("span", "name", shorten(name, 44)), { title: name }), order: (a, b) => (a.name < b.name ? -1 : 1) },
      ...extra,
    ];
    for (let at = first; at < end; at++) {
      const { title, unit } = this.report.columns[at];
      if (at >= PART_COLOURS.length && !rows.some(({ values }) => values[at])) continue;
      columns.push({ title, width: `${Math.max(94, title.length * 7 + 26)}px`, cell: ({ values }) => (values[at] ? amount(values[at], unit) : ""), order: (a, b) => b.values[at] - a.values[at] });
    }
    grid.scroller.hidden = rows.length === 0;
    grid.show(columns, rows, this.state.get(grid.scroller.id) || sort);
  }

  /** @param {string} key */
  onKey(key) {
    return this.grids.find((grid) => !grid.scroller.hidden)?.onKey(key) ?? false;
  }
}
