// The JNI boundary report. The page holds it ready, as `straddle jni` prints it.
import { element, make, swatch } from "./dom.js";
import { Grid } from "./grid.js";
import { KIND, colourOf } from "./kinds.js";
import { shorten } from "./names.js";
import { amount, percent } from "./units.js";

/** Of the report's first four columns. */
const PART_COLOURS = [KIND.native, KIND.marker, KIND.jvm, KIND.c2].map((kind) => colourOf(kind));

/** @typedef {{name: string, values: number[]}} NativeMethod */

export class JniView {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    const { state } = scene;
    this.scene = scene;
    /** @type {Grid<NativeMethod>} */
    this.grid = new Grid(element("jni-methods"), ({ name }) => state.set({ function: name }), (sort) => state.set({ jnisort: sort }));
  }

  show() {
    const report = this.scene.profile.data.jni;
    if (!report) return;
    element("jni-findings").replaceChildren(...report.findings.map((text) => make("li", "", text)));
    element("jni-parts").replaceChildren(...PART_COLOURS.map((colour, part) => make("li", "", swatch(colour), report.columns[part].title)));

    /** @param {NativeMethod} method */
    const timeOf = ({ values }) => values.slice(0, PART_COLOURS.length).reduce((a, b) => a + b);
    /** @param {NativeMethod} method */
    const split = (method) => {
      const parts = PART_COLOURS.map(swatch);
      parts.forEach((part, at) => (part.style.flexGrow = String(method.values[at] / (timeOf(method) || 1))));
      return make("span", "split", ...parts);
    };
    /** @type {import("./grid.js").Column<NativeMethod>[]} */
    const columns = [
      { title: "Native method", width: "minmax(260px, 1fr)", isText: true, cell: ({ name }) => Object.assign(make("span", "name", shorten(name, 48)), { title: name }), order: (a, b) => (a.name < b.name ? -1 : 1) },
      { title: "Share", width: "70px", cell: (method) => percent(timeOf(method), report.total), order: (a, b) => timeOf(b) - timeOf(a) },
      { title: "", width: "110px", cell: split },
    ];
    report.columns.forEach(({ title, unit }, at) => {
      if (at >= PART_COLOURS.length && !report.methods.some(({ values }) => values[at])) return;
      columns.push({ title, width: `${Math.max(92, title.length * 8 + 22)}px`, cell: ({ values }) => (values[at] ? amount(values[at], unit) : ""), order: (a, b) => b.values[at] - a.values[at] });
    });
    this.grid.show(columns, report.methods, this.scene.state.get("jnisort") || "Share");
  }

  /** @param {string} key */
  onKey(key) {
    return this.grid.onKey(key);
  }
}
