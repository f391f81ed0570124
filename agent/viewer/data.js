// Unpacks the profile that the page holds. docs/viewer.md describes the data.
import { KIND, kindNamed } from "./kinds.js";

/**
 * @typedef {object} JniReport
 * @property {number} total the weight of the whole profile
 * @property {string[]} findings each starts with its method and a colon
 * @property {{title: string, unit: number}[]} columns the first five are from samples, the rest counts
 * @property {{name: string, values: number[]}[]} methods
 */

/**
 * @typedef {object} Data
 * @property {string} title
 * @property {number} pid
 * @property {string} command
 * @property {string} jvmVersion
 * @property {number} startNs
 * @property {number} durationNs
 * @property {number} slotNs
 * @property {number} minWidthPpm
 * @property {boolean} isDiff
 * @property {boolean} isFiltered
 * @property {Record<string, string>} state what the display options ask for
 * @property {JniReport} [jni]
 * @property {string[]} notes
 * @property {string[]} kinds
 * @property {string[]} labels the names that frames are shown under
 * @property {string[]} strings
 * @property {string} modules
 * @property {string} functions
 * @property {string} frames
 * @property {string} stacks
 * @property {string} plumbing
 * @property {string} threads
 * @property {string} events
 * @property {string} labelSets
 * @property {string} totals
 * @property {string} moments
 * @property {string} counters
 */

/** @typedef {{name: string, unit: number, engine: string, interval: number}} ProfileEvent */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_VALUES = Uint8Array.from({ length: 128 }, (_, code) => Math.max(0, DIGITS.indexOf(String.fromCharCode(code))));

/**
 * Reads a table into its columns. Row 0 is all zeros, so that a row's index is its id.
 * @param {string} text
 * @param {number} width
 * @returns {Float64Array[]}
 */
function readTable(text, width) {
  const bytes = new TextEncoder().encode(text);
  let numbers = 0;
  for (let at = 0; at < bytes.length; at++) numbers += 1 - (DIGIT_VALUES[bytes[at]] >> 5);
  const rows = Math.floor(numbers / width) + 1;
  const columns = Array.from({ length: width }, () => new Float64Array(rows));
  for (let row = 1, at = 0; row < rows; row++) {
    for (let column = 0; column < width; column++) {
      let digit = DIGIT_VALUES[bytes[at++]];
      const isNegative = digit & 1;
      let value = (digit & 31) >> 1;
      for (let scale = 16; digit & 32; scale *= 32) {
        digit = DIGIT_VALUES[bytes[at++]];
        value += (digit & 31) * scale;
      }
      columns[column][row] = isNegative ? -value - 1 : value;
    }
  }
  return columns;
}

/**
 * @template T
 * @param {string} text
 * @param {number} width
 * @param {(row: number[]) => T} make
 * @returns {T[]} by id
 */
function readRows(text, width, make) {
  const columns = readTable(text, width);
  return Array.from(columns[0], (_, id) => make(columns.map((column) => column[id])));
}

export class Profile {
  /** @param {Data} data */
  constructor(data) {
    const { strings } = data;
    this.data = data;
    /** Of frames, then of threads and labels. A name's index stands for it everywhere. */
    this.names = data.labels.slice();
    this.javaName = this.names.push("[Java]") - 1;

    const libraries = readRows(data.modules, 8, ([name]) => strings[name]);
    const functionModules = readTable(data.functions, 6)[3];
    const [frameFunction, kind, line, , file, name] = readTable(data.frames, 6);
    const kinds = data.kinds.map(kindNamed);
    this.frames = { kind: Uint8Array.from(kind, (id) => kinds[id]), name: new Int32Array(name), line, file };
    this.frames.kind[0] = KIND.thread;
    /** By name. */
    this.libraries = this.names.map(() => "");
    name.forEach((id, frame) => (this.libraries[id] ||= libraries[functionModules[frameFunction[frame]]]));

    this.stacks = Profile.readStacks(data);

    /** @type {Map<string, number>} */
    this.rootNames = new Map();
    this.threads = readRows(data.threads, 4, ([tid, osName, javaName]) => {
      const title = strings[javaName || osName];
      const label = `[${title}${title ? " " : ""}tid=${tid}]`;
      return { label, name: tid || title ? this.rootName(label) : 0, pool: title.replace(/\d+/g, "*") || "*" };
    });

    /** @type {ProfileEvent[]} */
    this.events = readRows(data.events, 4, ([title, unit, engine, interval]) => ({ name: strings[title], unit, engine: strings[engine], interval }));

    /** @type {Map<string, string>[]} */
    this.labelSets = [];
    for (const [parent, key, value] of readRows(data.labelSets, 3, (row) => row)) {
      this.rootName(`[${strings[key]}=${strings[value]}]`);
      this.labelSets.push(this.labelSets.length ? new Map(this.labelSets[parent]).set(strings[key], strings[value]) : new Map());
    }

    const [event, thread, labels, stack, count, weight] = readTable(data.totals, 6);
    for (let id = 1; id < stack.length; id++) stack[id] += stack[id - 1];
    this.totals = { event: new Int32Array(event), thread: new Int32Array(thread), labels: new Int32Array(labels), stack: new Int32Array(stack), count, weight };
    this.moments = this.readMoments();
    this.counters = readRows(data.counters, 4, ([group, subject, title, value]) => ({ group: strings[group], subject: strings[subject], name: strings[title], value })).slice(1);
    /** Of a mean. Time, bytes and counters are per run already, but not samples and other events. */
    this.runCount = Math.max(1, this.counters.find(({ group }) => group === "mean")?.value ?? 1);
  }

  /** @param {string} text */
  rootName(text) {
    if (!this.rootNames.has(text)) this.rootNames.set(text, this.names.push(text) - 1);
    return this.rootNames.get(text) ?? 0;
  }

  /** @param {Data} data */
  static readStacks(data) {
    const [back, frame] = readTable(data.stacks, 2);
    const parent = new Int32Array(back.length);
    for (let id = 1; id < back.length; id++) parent[id] = id - back[id];
    /** The parent when plumbing is hidden. */
    const shownParent = parent.slice();
    const [stack, shown] = readTable(data.plumbing, 2);
    stack.forEach((id, row) => (shownParent[id] = shown[row]));
    return { parent, shownParent, frame: new Int32Array(frame) };
  }

  readMoments() {
    const [total, slot, count, weight] = readTable(this.data.moments, 4);
    const intervals = this.events.map((event) => event.interval);
    let slots = 0;
    for (let id = 1; id < total.length; id++) {
      slot[id] += slot[id - 1];
      weight[id] += count[id] * intervals[this.totals.event[total[id]]];
      slots = Math.max(slots, slot[id] + 1);
    }
    return { total: new Int32Array(total), slot: new Int32Array(slot), count, weight, slots };
  }
}
