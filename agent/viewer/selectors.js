// The menus for event, process, thread and labels. Each entry tells its share of the event.
import { element, make } from "./dom.js";
import { Memo } from "./scene.js";
import { NO_LABEL } from "./selection.js";
import { counted } from "./units.js";

const MENU_LIMIT = 500;

/**
 * @param {Map<string, number>} sums
 * @param {string} key
 * @param {number} value
 */
function addTo(sums, key, value) {
  sums.set(key, (sums.get(key) ?? 0) + value);
}

/** @param {Map<string, number>} sums */
function largestOf(sums) {
  return [...sums].sort((a, b) => b[1] - a[1]).slice(0, MENU_LIMIT);
}

export class Selectors {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.memo = new Memo();
    /** @type {Map<string, HTMLSelectElement>} by the key in the state */
    this.menus = new Map();
  }

  show() {
    const { state, event, eventId } = this.scene;
    const process = state.get("label.process");
    this.memo.of([eventId, process], () => this.fill(process));
    for (const [key, menu] of this.menus) {
      const value = key === "event" ? event.name : state.get(key);
      // A link may choose what this menu does not list.
      if (!Array.from(menu.options).some((option) => option.value === value)) menu.add(new Option(value, value));
      menu.value = value;
      menu.classList.toggle("set", key !== "event" && value !== "");
    }
  }

  /**
   * @param {string} key
   * @param {string} title
   * @param {HTMLElement[]} options
   */
  addMenu(key, title, options) {
    const { state } = this.scene;
    const menu = make("select", "", ...options);
    menu.name = key;
    menu.setAttribute("aria-label", title);
    menu.addEventListener("change", () => {
      // Another event has other labels, and another process other threads.
      const stale = key === "event" ? state.labels().map(([name]) => `label.${name}`).filter((name) => name !== "label.process") : key === "label.process" ? ["thread"] : [];
      state.set({ ...Object.fromEntries(stale.map((name) => [name, ""])), [key]: menu.value });
    });
    this.menus.set(key, menu);
  }

  /** @param {string} process */
  fill(process) {
    const { profile, eventId, chosen, runs, state } = this.scene;
    const { totals, threads, labelSets, events } = profile;
    const values = chosen.byCount ? totals.count : totals.weight;
    const ofThread = new Float64Array(threads.length);
    const ofSet = new Float64Array(labelSets.length);
    let all = 0;
    for (let id = 1; id < values.length; id++) {
      if (totals.event[id] !== eventId) continue;
      all += values[id];
      ofSet[totals.labels[id]] += values[id];
      if (!process || (labelSets[totals.labels[id]].get("process") ?? NO_LABEL) === process) ofThread[totals.thread[id]] += values[id];
    }
    /** @type {(text: string, value: string, sum: number) => HTMLOptionElement} */
    const option = (text, value, sum) => new Option(`${text} · ${((100 * sum) / all).toFixed(1)}%`, value);

    /** @type {Map<string, Map<string, number>>} */
    const ofLabel = new Map(state.labels().map(([key]) => [key, new Map()]));
    labelSets.forEach((set, id) => {
      for (const [key, value] of ofSet[id] ? set : []) {
        ofLabel.set(key, ofLabel.get(key) ?? new Map());
        addTo(ofLabel.get(key) ?? new Map(), value, ofSet[id]);
      }
    });
    /** @param {string} key */
    const addLabelMenu = (key) => {
      const sums = ofLabel.get(key);
      if (!sums || (runs && (key === "side" || key === "run"))) return;
      const rest = all - [...sums.values()].reduce((a, b) => a + b, 0);
      if (rest > all * 1e-12) addTo(sums, NO_LABEL, rest);
      const options = largestOf(sums).map(([value, sum]) => option(`${key}: ${value}`, value, sum));
      this.addMenu(`label.${key}`, key, [new Option(key === "process" ? "All processes" : `Any ${key}`, ""), ...options]);
    };

    const focused = document.activeElement?.closest("#selectors select")?.getAttribute("name");
    this.menus.clear();
    if (events.length > 2) this.addMenu("event", "Event", events.slice(1).map(({ name }) => new Option(name, name)));
    addLabelMenu("process");
    if (threads.length > 2) this.addMenu("thread", "Thread", [new Option("All threads", ""), ...this.threadOptions(ofThread, option)]);
    for (const key of [...ofLabel.keys()].sort()) if (key !== "process") addLabelMenu(key);
    element("selectors").replaceChildren(...this.menus.values());
    this.menus.get(focused ?? "")?.focus();
  }

  /**
   * Threads whose names differ only in their numbers are a pool.
   * @param {Float64Array} ofThread
   * @param {(text: string, value: string, sum: number) => HTMLOptionElement} option
   */
  threadOptions(ofThread, option) {
    /** @type {Map<string, Map<string, number>>} */
    const members = new Map();
    /** @type {Map<string, number>} */
    const ofPool = new Map();
    this.scene.profile.threads.forEach(({ label, pool }, id) => {
      if (!ofThread[id]) return;
      members.set(pool, members.get(pool) ?? new Map());
      addTo(members.get(pool) ?? new Map(), label, ofThread[id]);
      addTo(ofPool, pool, ofThread[id]);
    });
    return largestOf(ofPool).flatMap(([pool, sum]) => {
      const own = members.get(pool) ?? new Map();
      const indent = own.size > 1 ? "\u2003" : "";
      const options = largestOf(own).map(([label, part]) => option(indent + label.slice(1, -1), label, part));
      return own.size > 1 ? [option(`${pool} (${counted(own.size, "thread")})`, pool, sum), ...options] : options;
    });
  }
}
