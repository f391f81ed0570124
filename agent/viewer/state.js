// All that the user has chosen. The URL's fragment holds what differs from the page's first state,
// so a link shares a view and the Back button undoes a step.

/** An empty text stands for "all" or "off". A label is chosen as `label.KEY`. */
const FIRST_STATE = { view: "flame", inlined: "1", kernel: "1" };

export class State {
  /**
   * @param {Record<string, string>} asked by the display options
   * @param {() => void} onChange
   */
  constructor(asked, onChange) {
    /** @type {Map<string, string>} */
    this.first = new Map(Object.entries({ ...FIRST_STATE, ...asked }));
    this.values = this.first;
    this.onChange = onChange;
    this.load();
    addEventListener("popstate", () => {
      this.load();
      onChange();
    });
  }

  load() {
    this.values = new Map([...this.first, ...new URLSearchParams(location.hash.slice(1))]);
  }

  /** @param {string} key */
  get(key) {
    return this.values.get(key) ?? "";
  }

  /** @returns {[string, string][]} the chosen labels */
  labels() {
    return [...this.values].filter(([key, value]) => value && key.startsWith("label.")).map(([key, value]) => [key.slice(6), value]);
  }

  /**
   * @param {Record<string, string>} changes
   * @param {boolean} [isStep] whether Back should undo it
   */
  set(changes, isStep = true) {
    if (Object.entries(changes).every(([key, value]) => this.get(key) === value)) return;
    for (const [key, value] of Object.entries(changes)) this.values.set(key, value);
    const changed = [...this.values].filter(([key, value]) => value !== (this.first.get(key) ?? ""));
    try {
      history[isStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(changed)}`);
    } catch {
      // A sandboxed frame has no history of its own. The view changes all the same.
    }
    this.onChange();
  }
}
