// A table of any length. Only the rows that can be seen are in the document.
import { make } from "./dom.js";

const LINE_HEIGHT = 22;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width
 * @property {(row: Row, visible: Row[]) => Node | string} cell
 * @property {boolean} [isText]
 * @property {(a: Row, b: Row) => number} [order]
 */

/** @template Row */
export class Grid {
  /**
   * @param {HTMLElement} scroller
   * @param {(row: Row) => void} onPick
   * @param {(sort: string) => void} [onSort] gets a column's title, after a `-` for the other way
   */
  constructor(scroller, onPick, onSort) {
    this.scroller = scroller;
    this.onPick = onPick;
    this.onSort = onSort;
    this.head = make("div", "line head");
    this.head.setAttribute("role", "row");
    this.body = make("div", "lines");
    scroller.append(this.head, this.body);
    scroller.setAttribute("role", "grid");
    scroller.addEventListener("scroll", () => this.draw());
    /** @type {Column<Row>[]} */
    this.columns = [];
    /** @type {Row[]} */
    this.rows = [];
    /** @type {Row | undefined} */
    this.current = undefined;
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   * @param {string} [sort]
   */
  show(columns, rows, sort = "") {
    const order = columns.find(({ title }) => title === sort.replace(/^-/, ""))?.order;
    this.columns = columns;
    this.rows = order ? rows.slice().sort(sort.startsWith("-") ? (a, b) => order(b, a) : order) : rows;
    this.scroller.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));
    this.head.replaceChildren(
      ...columns.map(({ title, isText, order: sorts }) => {
        const arrow = !sorts ? "" : sort === title ? " ▾" : sort === `-${title}` ? " ▴" : "";
        const cell = make(sorts ? "button" : "div", isText ? "text" : "", title + arrow);
        cell.setAttribute("role", "columnheader");
        if (sorts) cell.addEventListener("click", () => this.onSort?.(sort === title ? `-${title}` : title));
        return cell;
      }),
    );
    this.body.style.height = `${rows.length * LINE_HEIGHT}px`;
    this.draw();
  }

  draw() {
    const first = Math.floor(this.scroller.scrollTop / LINE_HEIGHT);
    const visible = this.rows.slice(first, first + Math.ceil(this.scroller.clientHeight / LINE_HEIGHT) + 1);
    this.body.replaceChildren(
      ...visible.map((row, at) => {
        const line = make("div", "line", ...this.columns.map(({ cell, isText }) => make("div", isText ? "text" : "", cell(row, visible))));
        for (const cell of Array.from(line.children)) cell.setAttribute("role", "gridcell");
        line.setAttribute("role", "row");
        line.setAttribute("aria-selected", String(row === this.current));
        line.style.top = `${(first + at) * LINE_HEIGHT}px`;
        line.addEventListener("click", () => this.pick(row));
        return line;
      }),
    );
  }

  /** @param {Row} row */
  pick(row) {
    this.current = row;
    this.onPick(row);
    this.draw();
  }

  /** @param {Row | undefined} row */
  moveTo(row) {
    if (!row) return;
    const { scroller } = this;
    const top = this.rows.indexOf(row) * LINE_HEIGHT;
    this.current = row;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + LINE_HEIGHT + this.head.offsetHeight - scroller.clientHeight));
    this.draw();
  }

  /**
   * @param {string} key
   * @returns {boolean} whether the key meant something
   */
  onKey(key) {
    const at = this.current ? this.rows.indexOf(this.current) : -1;
    if (key === "ArrowDown" || key === "ArrowUp") this.moveTo(this.rows[Math.max(0, at + (key === "ArrowDown" ? 1 : -1))]);
    else if (key === "Enter" && this.current) this.pick(this.current);
    else return false;
    return true;
  }
}
