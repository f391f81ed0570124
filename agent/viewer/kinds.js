// How each kind of frame looks. Java is blue and native code orange, which stay apart for
// colour-blind readers, so that every JNI crossing shows.

export const KIND = { c2: 0, c1: 1, inlined: 2, interpreted: 3, java: 4, native: 5, "native inlined": 6, jvm: 7, stub: 8, kernel: 9, marker: 10, detail: 11, thread: 12 };

/** In the order of KIND. The colour is hue, saturation and lightness. */
export const KINDS = [
  { name: "Java, C2", hsl: [210, 75, 69] },
  { name: "Java, C1", hsl: [228, 70, 79] },
  { name: "Java, inlined", hsl: [192, 58, 73] },
  { name: "Java, interpreted", hsl: [208, 65, 87] },
  { name: "Java", hsl: [210, 55, 74] },
  { name: "native", hsl: [28, 92, 63] },
  { name: "native, inlined", hsl: [30, 95, 78] },
  { name: "JVM", hsl: [52, 68, 68] },
  { name: "JVM stub", hsl: [70, 32, 77] },
  { name: "kernel", hsl: [280, 38, 76] },
  { name: "missing frames", hsl: [356, 80, 66] },
  { name: "detail", hsl: [150, 32, 74] },
  { name: "thread", hsl: [210, 8, 80] },
];

export const MATCH_COLOUR = "#f25cd8";

/**
 * @param {string} name
 * @returns {number}
 */
export function kindNamed(name) {
  return /** @type {Record<string, number>} */ (KIND)[name] ?? KIND.detail;
}

/** @param {number} kind */
export function isJava(kind) {
  return kind <= KIND.java;
}

/** @param {number} kind */
export function isNative(kind) {
  return kind === KIND.native || kind === KIND["native inlined"];
}

/**
 * Whether a call between these kinds goes from Java to native code or back. The way back leads
 * through the JVM.
 * @param {number} caller
 * @param {number} callee
 */
export function isCrossing(caller, callee) {
  return isJava(caller) ? isNative(callee) : isJava(callee) && (isNative(caller) || caller === KIND.jvm);
}

const SHADES = KINDS.map(({ hsl: [hue, saturation, lightness] }) => [0, -3, -2, -1, 1, 2, 3].map((shift) => `hsl(${hue} ${saturation}% ${lightness + shift}%)`));

/**
 * @param {number} kind
 * @param {number} [hash] of the name, which shifts the shade a little so that neighbours stand apart
 * @returns {string}
 */
export function colourOf(kind, hash = 0) {
  return SHADES[kind][hash % SHADES[kind].length];
}
