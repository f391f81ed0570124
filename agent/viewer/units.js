// Numbers as people read them.

export const UNIT = { nanoseconds: 0, bytes: 1, events: 2 };

const WHOLE_NUMBER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @param {number} count */
export function grouped(count) {
  return WHOLE_NUMBER.format(count);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} names
 */
function scaled(value, step, names) {
  let at = 0;
  for (; Math.abs(value) >= step && at < names.length - 1; at++) value /= step;
  return `${Math.abs(value) >= 100 ? grouped(Math.round(value)) : Number(value.toPrecision(3))} ${names[at]}`;
}

/** @param {number} ns */
export function duration(ns) {
  return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * @param {number} value
 * @param {number} unit
 */
export function amount(value, unit) {
  if (unit === UNIT.nanoseconds) return duration(value);
  return unit === UNIT.bytes ? scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]) : grouped(value);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}
