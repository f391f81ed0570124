// The chosen samples over time, coloured by the code that ran. Dragging on it chooses a range.
import { element, hideTooltip, prepareCanvas, showTooltip, themeColour } from "./dom.js";
import { KIND, MATCH_COLOUR, colourOf, isJava, isNative } from "./kinds.js";
import { Memo } from "./scene.js";
import { amount, duration } from "./units.js";

const AXIS_HEIGHT = 14;
/** From the bottom up. */
const BAND_COLOURS = [MATCH_COLOUR, ...[KIND.c2, KIND.native, KIND.jvm, KIND.kernel, KIND.thread].map((kind) => colourOf(kind))];

/** @param {number} kind */
function bandOf(kind) {
  return isJava(kind) ? 1 : isNative(kind) ? 2 : kind === KIND.jvm || kind === KIND.stub ? 3 : kind === KIND.kernel ? 4 : 5;
}

export class Timeline {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    const { moments, data } = scene.profile;
    this.scene = scene;
    this.canvas = /** @type {HTMLCanvasElement} */ (element("timeline"));
    this.slotNs = data.slotNs;
    this.slots = Math.min(1024, Math.max(moments.slots, Math.floor(data.durationNs / data.slotNs) || 0));
    this.canvas.hidden = moments.slots < 2 || data.isDiff;
    this.memo = new Memo();
    this.sums = new Float64Array(0);
    /** @type {{x: number, slot: number, slots: [number, number] | null} | null} */
    this.drag = null;

    const { canvas } = this;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.drag = { x: event.offsetX, slot: this.slotAt(event.offsetX), slots: null };
    });
    canvas.addEventListener("pointermove", (event) => this.onMove(event));
    canvas.addEventListener("pointerup", () => {
      if (!this.drag) return;
      const { slots } = this.drag;
      this.drag = null;
      scene.state.set({ range: slots?.map((slot) => Math.round((slot * this.slotNs) / 1e6)).join("-") ?? "" });
    });
    canvas.addEventListener("pointerleave", hideTooltip);
  }

  /** @param {number} x */
  slotAt(x) {
    return Math.max(0, Math.min(this.slots - 1, Math.floor((x / this.canvas.clientWidth) * this.slots)));
  }

  /** @param {PointerEvent} event */
  onMove(event) {
    const { drag } = this;
    const slot = this.slotAt(event.offsetX);
    if (drag && (drag.slots || Math.abs(event.offsetX - drag.x) > 3)) {
      drag.slots = [Math.min(drag.slot, slot), Math.max(drag.slot, slot) + 1];
      this.draw();
    }
    const [first, end] = drag?.slots ?? [slot, slot + 1];
    const sum = this.sums.subarray(first * BAND_COLOURS.length, end * BAND_COLOURS.length).reduce((a, b) => a + b, 0);
    const detail = `${amount(sum, this.scene.unit)}${drag ? "" : " · drag to choose a range, click to clear it"}`;
    showTooltip(event.clientX, event.clientY, `${duration(first * this.slotNs)} to ${duration(end * this.slotNs)}`, detail);
  }

  /** @returns {Float64Array<ArrayBuffer>} by slot and band */
  sum() {
    const { chosen, matching, profile } = this.scene;
    const { moments, totals, stacks, frames } = profile;
    const bands = totals.stack.map((stack, id) => {
      while (stack && frames.kind[stacks.frame[stack]] === KIND.detail) stack = stacks.parent[stack];
      return matching?.[id] ? 0 : bandOf(frames.kind[stacks.frame[stack]]);
    });
    const values = chosen.byCount ? moments.count : moments.weight;
    const sums = new Float64Array(this.slots * BAND_COLOURS.length);
    for (let id = 1; id < values.length; id++) {
      const total = moments.total[id];
      if (chosen.passes[total]) sums[moments.slot[id] * BAND_COLOURS.length + bands[total]] += values[id];
    }
    return sums.map((sum) => Math.max(0, sum) / chosen.divisor);
  }

  show() {
    const { chosen, matching } = this.scene;
    if (this.canvas.hidden) return;
    this.memo.of([chosen, matching, this.canvas.clientWidth, themeColour("--page")], () => {
      this.sums = this.sum();
      this.draw();
    });
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = prepareCanvas(this.canvas, width, height);
    const bottom = height - AXIS_HEIGHT;
    // Bars that are narrower than a sample's interval would show only how samples fall into slots.
    const join = Math.max(1, Math.ceil((4 * this.slots) / width));
    const bars = Array.from({ length: Math.ceil(this.slots / join) }, (_, bar) =>
      BAND_COLOURS.map((_colour, band) => {
        let sum = 0;
        for (let slot = bar * join; slot < Math.min(this.slots, (bar + 1) * join); slot++) sum += this.sums[slot * BAND_COLOURS.length + band];
        return sum;
      }),
    );
    const highest = Math.max(...bars.map((bands) => bands.reduce((a, b) => a + b)));
    const step = width / this.slots;
    bars.forEach((bands, bar) => {
      const [left, right] = [bar, bar + 1].map((edge) => Math.round(edge * join * step));
      let top = bottom;
      bands.forEach((sum, band) => {
        const size = highest ? (sum / highest) * (bottom - 2) : 0;
        context.fillStyle = BAND_COLOURS[band];
        context.fillRect(left, (top -= size), right - left, size);
      });
    });
    this.drawAxis(context, width, bottom);

    const range = this.drag?.slots ?? this.scene.slots;
    if (!range) return;
    const [left, right] = range.map((slot) => Math.min(width, slot * step));
    context.fillStyle = themeColour("--veil");
    context.fillRect(0, 0, left, bottom);
    context.fillRect(right, 0, width - right, bottom);
    context.strokeStyle = themeColour("--accent");
    context.strokeRect(left + 0.5, 0.5, right - left - 1, bottom - 1);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   * @param {number} y
   */
  drawAxis(context, width, y) {
    const lengthNs = this.slots * this.slotNs;
    const least = (lengthNs * 90) / Math.max(90, width);
    const power = 10 ** Math.floor(Math.log10(least));
    const tickNs = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    context.fillStyle = themeColour("--line");
    context.fillRect(0, y, width, 1);
    context.font = "10px system-ui, sans-serif";
    context.fillStyle = themeColour("--faint");
    for (let ns = 0; ns < lengthNs * 0.97; ns += tickNs) {
      const x = Math.round((ns / lengthNs) * width);
      context.fillRect(x, y, 1, 5);
      context.fillText(ns ? duration(ns) : "0", x + 4, y + AXIS_HEIGHT / 2 + 1);
    }
  }
}
