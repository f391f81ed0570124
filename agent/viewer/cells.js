// The cells and columns that several tables have.
import { colourOfChange, describeChange } from "./diff.js";
import { make, meter, swatch } from "./dom.js";
import { colourOf } from "./kinds.js";
import { shorten } from "./names.js";
import { amount, percent } from "./units.js";

/**
 * A function's name, whole on hover.
 * @param {import("./scene.js").Scene} scene
 * @param {number} name
 * @param {number} kind
 * @param {number} letters how many there is room for
 */
export function nameCell({ profile, matches }, name, kind, letters) {
  const text = make(matches?.[name] ? "mark" : "span", "", shorten(profile.names[name], letters));
  const cell = make("span", "name", swatch(colourOf(kind)), text);
  cell.title = profile.names[name];
  return cell;
}

/**
 * A share of all that is chosen, and beside it the amount.
 * @template Row
 * @param {import("./scene.js").Scene} scene
 * @param {string} title
 * @param {(row: Row) => number} valueOf
 * @param {number} [fullBar] the value that fills the bar
 * @returns {import("./grid.js").Column<Row>[]}
 */
export function shareColumns({ chosen: { allValue }, unit }, title, valueOf, fullBar = allValue) {
  return [
    { title, width: "92px", cell: (row) => (valueOf(row) ? meter(percent(valueOf(row), allValue), valueOf(row) / fullBar) : ""), order: (a, b) => valueOf(b) - valueOf(a) },
    { title: "", width: "78px", cell: (row) => make("span", "faint", valueOf(row) ? amount(valueOf(row), unit) : "") },
  ];
}

/**
 * @template Row
 * @param {import("./scene.js").Scene} scene
 * @param {string} title
 * @param {(row: Row) => import("./diff.js").Change | undefined} changeOf
 * @returns {import("./grid.js").Column<Row>[]}
 */
export function changeColumns({ unit }, title, changeOf) {
  /** @param {Row} row */
  const of = (row) => changeOf(row) ?? { before: 0, after: 0, isNoise: false };
  /** @param {import("./diff.js").Change} change */
  const size = ({ before, after }) => Math.abs(after - before);
  return [
    { title: `${title} before`, width: "104px", cell: (row) => amount(of(row).before, unit), order: (a, b) => of(b).before - of(a).before },
    { title: `${title} after`, width: "92px", cell: (row) => amount(of(row).after, unit), order: (a, b) => of(b).after - of(a).after },
    {
      title: `${title} change`,
      width: "250px",
      isText: true,
      cell: (row) => make("span", of(row).isNoise ? "faint" : "", swatch(colourOfChange(of(row))), describeChange(of(row), unit)),
      order: (a, b) => Number(of(a).isNoise) - Number(of(b).isNoise) || size(of(b)) - size(of(a)),
    },
  ];
}
