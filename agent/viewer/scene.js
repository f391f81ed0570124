// What the views show in the present state. Each stage is computed again only when what it depends
// on has changed.
import { Runs } from "./diff.js";
import { matchNames } from "./names.js";
import { Roots } from "./roots.js";
import { Chosen } from "./selection.js";
import { Shape } from "./shape.js";
import { sumFunctions } from "./stats.js";
import { Tree } from "./tree.js";
import { UNIT, amount, counted, percent } from "./units.js";

/** Keeps the last result of a computation. */
export class Memo {
  constructor() {
    /** @type {unknown[] | null} */
    this.inputs = null;
    /** @type {unknown} */
    this.result = null;
  }

  /**
   * @template T
   * @param {unknown[]} inputs
   * @param {() => T} compute
   * @returns {T}
   */
  of(inputs, compute) {
    if (!this.inputs?.every((input, at) => input === inputs[at])) this.result = compute();
    this.inputs = inputs;
    return /** @type {T} */ (this.result);
  }
}

export class Scene {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {import("./state.js").State} state
   */
  constructor(profile, state) {
    this.profile = profile;
    this.state = state;
    this.runs = profile.data.isDiff ? new Runs(profile) : null;
    this.memos = { shape: new Memo(), chosen: new Memo(), roots: new Memo(), tree: new Memo(), matches: new Memo(), matching: new Memo(), functions: new Memo() };
  }

  /** 0 if the profile has no events. */
  get eventId() {
    const { events } = this.profile;
    const id = events.findIndex(({ name }) => name === this.state.get("event"));
    return id > 0 ? id : Math.min(1, events.length - 1);
  }

  get event() {
    return this.profile.events[this.eventId];
  }

  get unit() {
    return this.chosen.byCount ? UNIT.events : this.event.unit;
  }

  /** @returns {[number, number] | null} the first chosen slot, and the one after the last */
  get slots() {
    const range = /^(\d+)-(\d+)$/.exec(this.state.get("range"));
    const slotMs = this.profile.data.slotNs / 1e6;
    return range && slotMs ? [Math.floor(Number(range[1]) / slotMs), Math.ceil(Number(range[2]) / slotMs)] : null;
  }

  get shape() {
    const [inlined, plumbing, kernel, recursion, code] = ["inlined", "plumbing", "kernel", "recursion", "code"].map((key) => this.state.get(key));
    const switches = { inlined: !!inlined, plumbing: !!plumbing, kernel: !!kernel, recursion, code };
    return this.memos.shape.of(Object.values(switches), () => new Shape(this.profile, switches));
  }

  get chosen() {
    const { state, shape } = this;
    const choice = { event: this.eventId, thread: state.get("thread"), labels: state.labels(), slots: this.slots, widths: state.get("widths") };
    return this.memos.chosen.of([shape, JSON.stringify(choice)], () => new Chosen(this.profile, shape, choice, this.runs));
  }

  get roots() {
    const [patterns, byThread] = [this.state.get("by"), !!this.state.get("threads")];
    return this.memos.roots.of([patterns, byThread], () => new Roots(this.profile, patterns, byThread));
  }

  get tree() {
    const { chosen, roots } = this;
    const leafFirst = !!this.state.get("reverse");
    return this.memos.tree.of([chosen, leafFirst, roots], () => new Tree(chosen, leafFirst, roots));
  }

  /** By name; null without a search. */
  get matches() {
    const query = this.state.get("search");
    return this.memos.matches.of([query], () => (query ? matchNames(this.profile.names, query) : null));
  }

  /** By total; null without a search. */
  get matching() {
    const { chosen, matches, roots } = this;
    return this.memos.matching.of([chosen, matches, roots], () => matches && chosen.matching(matches, roots));
  }

  get functions() {
    const { chosen } = this;
    return this.memos.functions.of([chosen], () => sumFunctions(chosen, this.runs));
  }

  /** @param {{samples: number, value: number}} part */
  describe({ samples, value }) {
    const size = this.unit === UNIT.events && value === samples ? "" : `, ${amount(value, this.unit)}`;
    return `${counted(samples, "sample")} (${percent(value, this.chosen.allValue)}${size})`;
  }
}
