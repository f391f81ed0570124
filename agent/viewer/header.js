// Fills the page's header. Whatever comes from the profile is set as text, never as markup.
import { KINDS, colourOf } from "./kinds.js";

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {number} part
 * @param {number} whole
 * @returns {string}
 */
export function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/**
 * @param {number} ns
 * @returns {string}
 */
export function duration(ns) {
  /** @type {[number, string]} */
  const [size, unit] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return `${Number((ns / size).toFixed(2))} ${unit}`;
}

/**
 * @param {number} count
 * @returns {string}
 */
export function samples(count) {
  return `${count.toLocaleString("en-US")} sample${count === 1 ? "" : "s"}`;
}

/**
 * @param {import("./model.js").Data} data
 * @param {import("./model.js").Frame[]} frames
 */
export function showHeader(data, frames) {
  document.title = element("title").textContent = data.title;
  const sampling = `${data.event} every ${duration(data.intervalNs)} by ${data.engine}`;
  const facts = [new Date(data.startMs).toLocaleString(), duration(data.durationMs * 1e6), sampling];
  element("process").textContent = [...facts, `JVM ${data.jvm}`, `pid ${data.pid}`, data.command].join(" · ");
  element("process").title = data.command;

  const reasons = data.reasons.map(([marker, count]) => `${marker} ${percent(count, data.samples)}`);
  const whole = `${percent(data.whole, data.samples)} whole stacks`;
  element("quality").textContent = [samples(data.samples), whole, ...reasons].join(" · ");

  const filteredOut = data.samples > 0 && frames[0].total === 0 ? ["No stack passes the filters."] : [];
  for (const note of [...data.notes, ...filteredOut]) {
    element("notes").appendChild(document.createElement("li")).textContent = note;
  }

  const present = new Set(frames.slice(1).map((frame) => frame.kind));
  for (const kind of Object.keys(KINDS).filter((name) => present.has(name))) {
    const item = element("legend").appendChild(document.createElement("li"));
    item.appendChild(document.createElement("i")).style.background = colourOf(kind, "");
    item.append(KINDS[kind].name);
  }
}
