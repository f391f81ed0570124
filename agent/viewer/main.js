// Wires the page's controls to the graph.
import { Flame } from "./flame.js";
import { duration, element, percent, samples, showHeader } from "./header.js";
import { KINDS } from "./kinds.js";
import { buildFrames, countMatched, makeMatcher } from "./model.js";

/** @type {import("./model.js").Data} */
const data = JSON.parse(element("profile").textContent ?? "");
const allFrames = buildFrames(data);
const root = allFrames[0];
const canvas = /** @type {HTMLCanvasElement} */ (element("canvas"));
const search = /** @type {HTMLInputElement} */ (element("search"));
const reset = /** @type {HTMLButtonElement} */ (element("reset"));
const tooltip = element("tooltip");
const flame = new Flame(element("graph"), element("extent"), canvas, root, data);

/** @param {import("./model.js").Frame} frame */
function zoomTo(frame) {
  reset.disabled = frame === root;
  tooltip.hidden = true;
  flame.zoom(frame);
}

function applySearch() {
  flame.matches = search.value ? makeMatcher(search.value) : null;
  element("matched").textContent = flame.matches
    ? `Matched ${percent(countMatched(root, flame.matches), root.total)}`
    : "";
  flame.draw();
}

/** @param {MouseEvent} event */
function showTooltip(event) {
  const frame = flame.frameAt(event.offsetX, event.offsetY);
  tooltip.hidden = !frame;
  canvas.style.cursor = frame ? "pointer" : "";
  if (!frame) return;
  const total = `${samples(frame.total)} (${percent(frame.total, root.total)}, ${duration(frame.total * data.intervalNs)})`;
  const kind = frame.parent ? [KINDS[frame.kind].name] : [];
  element("tooltip-name").textContent = frame.label;
  element("tooltip-detail").textContent = [total, `self ${percent(frame.self, root.total)}`, ...kind].join(" · ");
  tooltip.style.left = "0";
  const { offsetWidth, offsetHeight } = tooltip;
  const below = event.clientY + 16 + offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - offsetWidth - 8))}px`;
  tooltip.style.top = `${below ? event.clientY + 16 : event.clientY - offsetHeight - 8}px`;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key === "Escape") {
    search.value = "";
    search.blur();
    applySearch();
    zoomTo(root);
  } else if (event.target !== search && (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey)))) {
    event.preventDefault();
    search.focus();
  }
}

showHeader(data, allFrames);
canvas.addEventListener("mousemove", showTooltip);
canvas.addEventListener("mouseleave", () => (tooltip.hidden = true));
canvas.addEventListener("click", (event) => zoomTo(flame.frameAt(event.offsetX, event.offsetY) ?? flame.focus));
reset.addEventListener("click", () => zoomTo(root));
search.addEventListener("input", applySearch);
element("graph").addEventListener("scroll", () => flame.draw());
addEventListener("keydown", onKey);
addEventListener("resize", () => flame.zoom(flame.focus));
zoomTo(root);
