// How each kind of frame looks. Java is blue and native code orange, which stay apart for
// colour-blind readers, so that every JNI crossing shows.

/** @type {Record<string, {name: string, hue: number, saturation: number, lightness: number}>} */
export const KINDS = {
  c2: { name: "Java, C2", hue: 210, saturation: 75, lightness: 68 },
  c1: { name: "Java, C1", hue: 228, saturation: 70, lightness: 78 },
  inlined: { name: "Java, inlined", hue: 188, saturation: 60, lightness: 70 },
  interpreted: { name: "Java, interpreted", hue: 208, saturation: 65, lightness: 87 },
  java: { name: "Java", hue: 210, saturation: 45, lightness: 74 },
  native: { name: "native", hue: 30, saturation: 92, lightness: 64 },
  jvm: { name: "JVM", hue: 52, saturation: 70, lightness: 68 },
  stub: { name: "JVM stub", hue: 70, saturation: 35, lightness: 76 },
  kernel: { name: "kernel", hue: 285, saturation: 42, lightness: 76 },
  marker: { name: "missing frames", hue: 356, saturation: 80, lightness: 66 },
  thread: { name: "thread", hue: 210, saturation: 8, lightness: 82 },
};

export const MATCH_COLOUR = "#f25cd8";

/**
 * The label shifts the shade a little, so that neighbours stand apart.
 * @param {string} kind
 * @param {string} label
 * @returns {string}
 */
export function colourOf(kind, label) {
  const { hue, saturation, lightness } = KINDS[kind];
  let hash = 3;
  for (let i = 0; i < label.length; i++) hash = (hash * 31 + label.charCodeAt(i)) % 1009;
  return `hsl(${hue} ${saturation}% ${lightness + (hash % 7) - 3}%)`;
}
