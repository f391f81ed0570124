// The flame graph. The canvas is only as tall as the window, whatever the depth of the stacks.
import { colourOfChange, describeChange } from "./diff.js";
import { element, hideTooltip, prepareCanvas, showTooltip, themeColour } from "./dom.js";
import { KIND, KINDS, MATCH_COLOUR, colourOf, isCrossing } from "./kinds.js";
import { spellings } from "./names.js";
import { amount, percent } from "./units.js";

const ROW_HEIGHT = 18;
const NARROWEST_PIXELS = 1;
const FRAME_INK = "#11161c";

/** @typedef {import("./tree.js").Branch} Frame */

/** Fits names into widths, by the widths of single letters. */
class Lettering {
  constructor() {
    this.letterWidths = new Float32Array(0x10000);
    /** @type {Map<string, string[]>} */
    this.spellings = new Map();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} text
   * @param {number} room
   * @returns {number} how many of its letters fit
   */
  fitting(context, text, room) {
    let count = 0;
    for (; count < text.length; count++) {
      room -= this.letterWidths[text.charCodeAt(count)] ||= context.measureText(text[count]).width;
      if (room < 0) break;
    }
    return count;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} name
   * @param {number} room
   */
  fit(context, name, room) {
    const all = this.spellings.get(name) ?? spellings(name);
    this.spellings.set(name, all);
    const shortest = all[all.length - 1];
    return all.find((text) => this.fitting(context, text, room) === text.length) ?? `${shortest.slice(0, this.fitting(context, shortest, room - 10))}…`;
  }
}

export class Flame {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.scroller = element("graph");
    this.canvas = /** @type {HTMLCanvasElement} */ (element("canvas"));
    this.lettering = new Lettering();
    /** @type {Frame[][]} the frames to draw, by depth and from the left */
    this.rows = [];
    /** @type {Frame | null} the frame that is spread over the whole width */
    this.focus = null;
    /** @type {Frame | null} the frame that the arrow keys are on */
    this.cursor = null;
    this.height = 0;
    this.visibleHeight = 0;
    this.isIcicle = false;

    const { canvas } = this;
    /** @type {(type: "click" | "contextmenu", act: (frame: Frame) => void) => void} */
    const onFrame = (type, act) =>
      canvas.addEventListener(type, (event) => {
        const frame = this.frameAt(event.offsetX, event.offsetY);
        if (!frame) return;
        event.preventDefault();
        this.cursor = null;
        act(frame);
      });
    onFrame("click", (frame) => this.zoom(frame));
    onFrame("contextmenu", (frame) => this.examine(frame));
    canvas.addEventListener("mousemove", (event) => {
      const frame = this.frameAt(event.offsetX, event.offsetY);
      canvas.style.cursor = frame ? "pointer" : "";
      if (frame) this.explain(frame, event.clientX, event.clientY);
      else hideTooltip();
    });
    canvas.addEventListener("mouseleave", hideTooltip);
    this.scroller.addEventListener("scroll", () => this.scroller.scrollTop === this.drawnTop || this.draw());
    this.drawnTop = 0;
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.scene.state.set({ zoom: this.scene.tree.pathOf(frame) });
  }

  /** @param {Frame} frame */
  examine(frame) {
    if (frame.kind !== KIND.thread) this.scene.state.set({ function: this.scene.profile.names[frame.name] });
  }

  show() {
    const { scroller } = this;
    const { tree, state, profile } = this.scene;
    const isIcicle = !!state.get("icicle");
    const fromBottom = Math.max(0, this.height - this.drawnTop - this.visibleHeight);
    const fromRoot = this.isIcicle ? this.drawnTop : fromBottom;
    const before = this.focus;
    const focus = (this.focus = tree.follow(state.get("zoom")));
    if (this.rows[0]?.[0] !== tree.root) this.cursor = null;
    const smallest = focus.value * Math.max(NARROWEST_PIXELS / (scroller.clientWidth || 1), profile.data.minWidthPpm / 1e6);

    this.rows = [];
    for (let frame = focus.parent; frame; frame = frame.parent) this.rows.push([frame]);
    this.rows.reverse();
    for (let row = focus.value > 0 ? [focus] : []; row.length > 0; ) {
      this.rows.push(row);
      /** @type {Frame[]} */
      const next = [];
      for (const frame of row) for (const child of tree.children(frame)) if (child.value >= smallest) next.push(child);
      row = next;
    }

    this.isIcicle = isIcicle;
    this.visibleHeight = scroller.clientHeight;
    this.height = Math.max(this.rows.length * ROW_HEIGHT, this.visibleHeight);
    element("extent").style.height = `${this.height}px`;
    // A new focus comes near the edge, with a few of its callers, unless all fits as it is.
    const fits = focus.depth * ROW_HEIGHT >= fromRoot && this.rows.length * ROW_HEIGHT <= fromRoot + this.visibleHeight;
    this.scrollFromRoot(focus === before || fits ? fromRoot : (focus.depth - 3) * ROW_HEIGHT);
  }

  /** @param {number} distance */
  scrollFromRoot(distance) {
    this.scroller.scrollTop = this.isIcicle ? distance : this.height - this.visibleHeight - distance;
    this.draw();
  }

  /**
   * @param {number} depth
   * @returns {number} the row's top on the canvas
   */
  rowTop(depth) {
    return (this.isIcicle ? depth * ROW_HEIGHT : this.height - (depth + 1) * ROW_HEIGHT) - this.drawnTop;
  }

  /**
   * @param {Frame} frame
   * @param {number} width
   * @returns {[number, number]} its left edge and its width on the canvas
   */
  spanOf(frame, width) {
    const focus = this.focus ?? frame;
    const scale = width / focus.value;
    return frame.depth < focus.depth ? [0, width] : [(frame.left - focus.left) * scale, frame.value * scale];
  }

  draw() {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller;
    const { tree, runs, matches, profile } = this.scene;
    this.drawnTop = scrollTop;
    this.canvas.style.height = `${height}px`;
    const context = prepareCanvas(this.canvas, width, height);
    const [ink, sliver] = [themeColour("--text"), themeColour("--line")];
    const examined = this.scene.state.get("function");

    this.rows.forEach((row, depth) => {
      const y = this.rowTop(depth);
      if (y <= -2 * ROW_HEIGHT || y >= height + ROW_HEIGHT) return;
      const isAboveFocus = depth < (this.focus?.depth ?? 0);
      for (const frame of row) {
        const [x, size] = this.spanOf(frame, width);
        const name = profile.names[frame.name];
        if (!isAboveFocus && size > 3) this.drawSlivers(context, frame, width, sliver);
        const colour = runs ? colourOfChange(runs.ofBranch(tree, frame)) : colourOf(frame.kind, tree.hash(frame.name));
        context.fillStyle = matches?.[frame.name] ? MATCH_COLOUR : colour;
        context.globalAlpha = isAboveFocus ? 0.4 : 1;
        context.fillRect(x, y, size > 3 ? size - 1 : size, ROW_HEIGHT - 1);
        context.globalAlpha = 1;
        if (size > 28) {
          context.fillStyle = isAboveFocus ? ink : FRAME_INK;
          context.fillText(this.lettering.fit(context, name, size - 7), x + 3, y + ROW_HEIGHT / 2);
        }
        const { parent } = frame;
        if (parent && (tree.leafFirst ? isCrossing(frame.kind, parent.kind) : isCrossing(parent.kind, frame.kind))) {
          context.fillStyle = ink;
          context.fillRect(x, this.isIcicle ? y - 2 : y + ROW_HEIGHT - 2, size, 3);
        }
        if (frame === this.cursor || (name === examined && size > 3)) {
          context.strokeStyle = frame === this.cursor ? ink : FRAME_INK;
          context.lineWidth = frame === this.cursor ? 2 : 1;
          context.strokeRect(x + 0.5, y + 0.5, Math.max(1, size - 2), ROW_HEIGHT - 2);
        }
      }
    });
  }

  /**
   * Marks the runs of children that are too narrow to draw, which would pass for self time.
   * @param {CanvasRenderingContext2D} context
   * @param {Frame} frame
   * @param {number} width
   * @param {string} colour
   */
  drawSlivers(context, frame, width, colour) {
    const focus = this.focus ?? frame;
    const scale = width / focus.value;
    let [left, size] = [0, 0];
    const finish = () => {
      if (size >= NARROWEST_PIXELS) {
        context.fillStyle = colour;
        context.fillRect(left, this.rowTop(frame.depth + 1), size, ROW_HEIGHT - 1);
      }
      size = 0;
    };
    for (const child of frame.children ?? []) {
      if (child.value * scale >= NARROWEST_PIXELS) {
        finish();
      } else {
        if (size === 0) left = (child.left - focus.left) * scale;
        size += child.value * scale;
      }
    }
    finish();
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Frame | undefined} the frame drawn at this point of the canvas
   */
  frameAt(x, y) {
    const down = y + this.scroller.scrollTop;
    const width = this.scroller.clientWidth;
    return this.rows[Math.floor((this.isIcicle ? down : this.height - down) / ROW_HEIGHT)]?.find((frame) => {
      const [left, size] = this.spanOf(frame, width);
      return x >= left && x < left + size;
    });
  }

  /**
   * @param {Frame} frame
   * @param {number} x in the window
   * @param {number} y
   */
  explain(frame, x, y) {
    const { scene } = this;
    const { tree, runs, unit, profile } = scene;
    const facts = [];
    if (runs) {
      const change = runs.ofBranch(tree, frame);
      facts.push(`${amount(change.before, unit)} → ${amount(change.after, unit)}`, describeChange(change, unit));
    } else {
      tree.children(frame);
      facts.push(scene.describe(frame));
      if (!tree.leafFirst) facts.push(`self ${percent(frame.self, tree.root.value)}`);
    }
    if (frame.parent) facts.push(KINDS[frame.kind].name, profile.libraries[frame.name]);
    showTooltip(x, y, profile.names[frame.name], facts.filter(Boolean).join(" · "));
  }

  /**
   * @param {string} key
   * @returns {boolean} whether the key meant something
   */
  onKey(key) {
    const { focus, rows } = this;
    if (!focus || rows.length === 0) return false;
    const at = this.cursor && rows[this.cursor.depth]?.includes(this.cursor) ? this.cursor : focus;
    const row = rows[at.depth];
    /** @type {(frames: Frame[]) => Frame | undefined} */
    const widest = (frames) => frames.reduce((best, frame) => (frame.value > best.value ? frame : best), frames[0]);
    /** @type {Frame | null | undefined} */
    let to;
    if (key === "Enter") this.zoom(at);
    else if (key === "Backspace") this.zoom(focus.parent ?? focus);
    else if (key === "c") this.examine(at);
    else if (key === "n") to = this.nextMatch(at);
    else if (key === "ArrowLeft" || key === "ArrowRight") to = row[row.indexOf(at) + (key === "ArrowLeft" ? -1 : 1)];
    else if (key === (this.isIcicle ? "ArrowUp" : "ArrowDown")) to = at.parent;
    else if (key === "ArrowUp" || key === "ArrowDown") to = widest(rows[at.depth + 1]?.filter((frame) => frame.parent === at) ?? []);
    else return false;
    if (to) this.moveCursor(to);
    return true;
  }

  /**
   * @param {Frame} after
   * @returns {Frame | undefined} the next narrower frame that matches the search
   */
  nextMatch(after) {
    const { matches } = this.scene;
    const found = this.rows.flat().filter((frame) => matches?.[frame.name]).sort((a, b) => b.value - a.value);
    return found[(found.indexOf(after) + 1) % found.length];
  }

  /** @param {Frame} frame */
  moveCursor(frame) {
    this.cursor = frame;
    const top = this.rowTop(frame.depth);
    if (top < 0 || top + ROW_HEIGHT > this.visibleHeight) this.scrollFromRoot(frame.depth * ROW_HEIGHT - this.visibleHeight / 2);
    else this.draw();
    const box = this.canvas.getBoundingClientRect();
    this.explain(frame, box.x + this.spanOf(frame, box.width)[0], box.y + this.rowTop(frame.depth) + ROW_HEIGHT / 2);
  }
}
