// The call tree as a table that unfolds.
import { changeColumns, nameCell, shareColumns } from "./cells.js";
import { element, make } from "./dom.js";
import { Grid } from "./grid.js";
import { KIND } from "./kinds.js";
import { Memo } from "./scene.js";
import { grouped } from "./units.js";

const INDENT_PIXELS = 12;
/** How deep one click unfolds. */
const UNFOLD_LIMIT = 200;
/** How many rows `*` opens at once. */
const OPEN_LIMIT = 100000;

/** @typedef {import("./tree.js").Branch} Call */

export class CallTree {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    /** @type {Set<Call>} */
    this.open = new Set();
    this.memo = new Memo();
    /** @type {Grid<Call>} */
    this.grid = new Grid(element("tree"), (call) => this.examine(call));
  }

  /** @param {Call} call */
  examine(call) {
    if (call.kind !== KIND.thread) this.scene.state.set({ function: this.scene.profile.names[call.name] });
  }

  /**
   * Opens a call, and goes on for as long as one callee has most of its time.
   * @param {Call | undefined} call
   */
  unfold(call) {
    const { tree } = this.scene;
    for (let count = 0; call && count < UNFOLD_LIMIT; count++) {
      /** @type {number} */
      const half = call.value / 2;
      this.open.add(call);
      call = tree.children(call).find((child) => child.value > half);
    }
  }

  /** @param {Call} top */
  unfoldAll(top) {
    const calls = [top];
    for (let at = 0; at < calls.length && calls.length < OPEN_LIMIT; at++) {
      this.open.add(calls[at]);
      for (const child of this.scene.tree.children(calls[at])) calls.push(child);
    }
    this.show();
  }

  /** @param {Call} call */
  toggle(call) {
    if (!this.open.delete(call)) this.unfold(call);
    this.grid.current = call;
    this.show();
  }

  /**
   * @param {Call} call
   * @param {Call[]} visible
   */
  callCell(call, visible) {
    const { tree } = this.scene;
    const isLeaf = tree.children(call).length === 0;
    const handle = make("span", "handle", isLeaf ? "" : this.open.has(call) ? "▾" : "▸");
    handle.addEventListener("click", (event) => {
      event.stopPropagation();
      this.toggle(call);
    });
    // Deep in the tree, the margin that all visible rows share is left out.
    const margin = Math.max(0, Math.min(...visible.map(({ depth }) => depth)) - 4);
    handle.style.marginLeft = `${Math.min(60, call.depth - margin) * INDENT_PIXELS}px`;
    return make("span", "", handle, nameCell(this.scene, call.name, call.kind, 100));
  }

  show() {
    const { scene } = this;
    const { tree, runs } = scene;
    const focus = tree.follow(scene.state.get("zoom"));
    this.memo.of([focus], () => {
      this.open.clear();
      this.grid.current = undefined;
      this.unfold(focus);
    });
    const rows = [];
    for (const waiting = focus.samples > 0 ? [focus] : []; waiting.length > 0; ) {
      const call = /** @type {Call} */ (waiting.pop());
      rows.push(call);
      if (this.open.has(call)) for (const child of tree.children(call).slice().sort((a, b) => a.value - b.value)) waiting.push(child);
    }
    /** @type {import("./grid.js").Column<Call>[]} */
    const numbers = runs
      ? changeColumns(scene, "Total", (call) => runs.ofBranch(tree, call))
      : [
          ...shareColumns(scene, "Total", (/** @type {Call} */ call) => call.value),
          ...(tree.leafFirst ? [] : shareColumns(scene, "Self", (/** @type {Call} */ call) => (tree.children(call), call.self))),
          { title: "Samples", width: "84px", cell: (call) => grouped(call.samples) },
        ];
    const title = tree.leafFirst ? "Function, and under it its callers" : "Function";
    this.grid.show([...numbers.map((column) => ({ ...column, order: undefined })), { title, width: "minmax(320px, 1fr)", isText: true, cell: (call, visible) => this.callCell(call, visible) }], rows);
  }

  /** @param {string} key */
  onKey(key) {
    const { grid } = this;
    const call = grid.current;
    if (key === "*" && grid.rows.length > 0) {
      this.unfoldAll(call ?? grid.rows[0]);
      return true;
    }
    if (!call || (key !== "ArrowLeft" && key !== "ArrowRight")) return grid.onKey(key);
    if (this.open.has(call) === (key === "ArrowLeft")) this.toggle(call);
    else if (key === "ArrowRight") grid.onKey("ArrowDown");
    else grid.moveTo(grid.rows.find((row) => row === call.parent));
    return true;
  }
}
