// Builds elements. Whatever comes from the profile is set as text, never as markup.

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = make("i", "swatch");
  made.style.background = colour;
  return made;
}

/**
 * A number with a bar behind it.
 * @param {string} text
 * @param {number} share from 0 to 1
 */
export function meter(text, share) {
  const made = make("span", "meter", text);
  made.style.setProperty("--share", `${Math.min(100, 100 * (share || 0))}%`);
  return made;
}

/**
 * Sizes and clears a canvas. The context counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.font = "11.5px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** @param {string} name of a custom property in style.css */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name);
}

/**
 * @param {number} x in the window
 * @param {number} y
 * @param {string} name
 * @param {string} detail
 */
export function showTooltip(x, y, name, detail) {
  const tooltip = element("tooltip");
  element("tooltip-name").textContent = name;
  element("tooltip-detail").textContent = detail;
  tooltip.hidden = false;
  tooltip.style.left = "0";
  const { offsetWidth, offsetHeight } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - offsetWidth - 8))}px`;
  tooltip.style.top = `${y + 16 + offsetHeight < innerHeight ? y + 16 : Math.max(0, y - offsetHeight - 12)}px`;
}

export function hideTooltip() {
  element("tooltip").hidden = true;
}
