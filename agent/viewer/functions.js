// The table of all functions. A search narrows it.
import { changeColumns, nameCell, shareColumns } from "./cells.js";
import { element, make } from "./dom.js";
import { Grid } from "./grid.js";
import { grouped } from "./units.js";

/** @typedef {import("./stats.js").FunctionRow} Listed */

export class FunctionTable {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    const { state, profile } = scene;
    this.scene = scene;
    /** @type {Grid<Listed>} */
    this.grid = new Grid(element("functions"), (row) => state.set({ function: profile.names[row.name] }), (sort) => state.set({ sort }));
  }

  show() {
    const { scene } = this;
    const { chosen, matches, runs, state } = scene;
    const { names, libraries } = scene.profile;
    /** @type {import("./grid.js").Column<Listed>[]} */
    const columns = runs
      ? [...changeColumns(scene, "Self", (/** @type {Listed} */ row) => row.selfChange), ...changeColumns(scene, "Total", (/** @type {Listed} */ row) => row.change)]
      : [
          ...shareColumns(scene, "Self", (/** @type {Listed} */ row) => row.self, scene.functions.reduce((most, row) => Math.max(most, row.self), 0)),
          ...shareColumns(scene, "Total", (/** @type {Listed} */ row) => row.total),
          { title: "Self samples", width: "112px", cell: (row) => grouped(row.selfSamples), order: (a, b) => b.selfSamples - a.selfSamples },
          { title: "Samples", width: "88px", cell: (row) => grouped(row.samples), order: (a, b) => b.samples - a.samples },
        ];
    /** @type {(texts: string[]) => (a: Listed, b: Listed) => number} */
    const byText = (texts) => (a, b) => Number(texts[a.name] > texts[b.name]) - Number(texts[a.name] < texts[b.name]);
    columns.push({ title: "Function", width: "minmax(320px, 1fr)", isText: true, cell: (row) => nameCell(scene, row.name, chosen.kindOfName[row.name], runs ? 60 : 90), order: byText(names) });
    if (!runs && !state.get("function")) columns.push({ title: "Library", width: "minmax(0, 170px)", isText: true, cell: (row) => make("span", "faint", libraries[row.name] ?? ""), order: byText(libraries) });
    const rows = scene.functions.filter((row) => !matches || matches[row.name]);
    this.grid.show(columns, rows, state.get("sort") || (runs ? "Self change" : "Self"));
  }

  /** @param {string} key */
  onKey(key) {
    return this.grid.onKey(key);
  }
}
