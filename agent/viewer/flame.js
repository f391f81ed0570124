// Draws the graph. The canvas is only as tall as the window, whatever the depth of the stacks.
import { MATCH_COLOUR, colourOf } from "./kinds.js";
import { visitFrames } from "./model.js";

const ROW_HEIGHT = 18;
const NARROWEST_PIXELS = 0.3;

export class Flame {
  /**
   * @param {HTMLElement} scroller
   * @param {HTMLElement} extent as tall as the whole graph
   * @param {HTMLCanvasElement} canvas
   * @param {import("./model.js").Frame} root
   * @param {{icicle: boolean, minWidthPpm: number}} options
   */
  constructor(scroller, extent, canvas, root, options) {
    this.scroller = scroller;
    this.extent = extent;
    this.canvas = canvas;
    this.root = root;
    this.options = options;
    this.focus = root;
    this.height = 0;
    /** @type {((label: string) => boolean) | null} */
    this.matches = null;
  }

  /** @returns {number} the fewest samples that a drawn frame has */
  smallestDrawn() {
    const share = Math.max(NARROWEST_PIXELS / this.scroller.clientWidth, this.options.minWidthPpm / 1e6);
    return this.focus.total * share;
  }

  /** @param {import("./model.js").Frame} focus the frame to spread over the whole width */
  zoom(focus) {
    const { scroller } = this;
    const fromBottom = this.height ? this.height - scroller.scrollTop - scroller.clientHeight : 0;
    this.focus = focus;
    const smallest = this.smallestDrawn();
    let rows = 0;
    visitFrames(focus, (frame) => {
      if (frame.total >= smallest) rows = Math.max(rows, frame.depth + 1);
      return frame.total >= smallest;
    });
    this.height = Math.max(rows * ROW_HEIGHT, scroller.clientHeight);
    this.extent.style.height = `${this.height}px`;
    // The root stays where it was.
    if (!this.options.icicle) scroller.scrollTop = this.height - scroller.clientHeight - fromBottom;
    this.draw();
  }

  /**
   * @param {number} depth
   * @returns {number} the row's top on the canvas
   */
  rowTop(depth) {
    const top = this.options.icicle ? depth * ROW_HEIGHT : this.height - (depth + 1) * ROW_HEIGHT;
    return top - this.scroller.scrollTop;
  }

  draw() {
    const { canvas, focus } = this;
    const { clientWidth: width, clientHeight: height } = this.scroller;
    canvas.style.height = `${height}px`;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const context = canvas.getContext("2d");
    if (!context || focus.total === 0) return;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px ui-monospace, monospace";
    context.textBaseline = "middle";
    const letterWidth = context.measureText("m").width;

    /** @type {(frame: import("./model.js").Frame, x: number, size: number) => void} */
    const drawFrame = (frame, x, size) => {
      const y = this.rowTop(frame.depth);
      if (y <= -ROW_HEIGHT || y >= height) return;
      const matched = frame.parent && this.matches?.(frame.label);
      context.fillStyle = matched ? MATCH_COLOUR : colourOf(frame.kind, frame.label);
      context.fillRect(x, y, size > 2 ? size - 0.5 : size, ROW_HEIGHT - 1);
      const room = Math.floor((size - 6) / letterWidth);
      if (room < 3) return;
      context.fillStyle = "#11161c";
      context.fillText(fit(frame.label, room), x + 3, y + ROW_HEIGHT / 2);
    };

    context.globalAlpha = 0.55;
    for (let frame = focus.parent; frame; frame = frame.parent) drawFrame(frame, 0, width);
    context.globalAlpha = 1;
    const smallest = this.smallestDrawn();
    const scale = width / focus.total;
    visitFrames(focus, (frame) => {
      if (frame.total >= smallest) drawFrame(frame, (frame.left - focus.left) * scale, frame.total * scale);
      return frame.total >= smallest;
    });
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {import("./model.js").Frame | undefined} the frame drawn at this point of the canvas
   */
  frameAt(x, y) {
    const down = y + this.scroller.scrollTop;
    const depth = Math.floor((this.options.icicle ? down : this.height - down) / ROW_HEIGHT);
    const sample = this.focus.left + (x / this.scroller.clientWidth) * this.focus.total;
    /** @type {import("./model.js").Frame | undefined} */
    let frame = this.root;
    while (frame && frame.depth < depth) {
      frame = frame.children.find((child) => sample >= child.left && sample < child.left + child.total);
    }
    return frame && frame.total > 0 && frame.total >= this.smallestDrawn() ? frame : undefined;
  }
}

/**
 * Shortens a label to `room` letters. A Java name loses its package first.
 * @param {string} label
 * @param {number} room
 * @returns {string}
 */
function fit(label, room) {
  const short = label.length > room ? label.replace(/^(\w+\/)+/, "") : label;
  return short.length > room ? `${short.slice(0, room - 1)}…` : short;
}
