// The panel about one function: its callers, its callees and its hot lines.
import { nameCell } from "./cells.js";
import { element, make, meter } from "./dom.js";
import { KINDS } from "./kinds.js";
import { Memo } from "./scene.js";
import { examineFunction } from "./stats.js";
import { counted, grouped, percent } from "./units.js";

const LIST_LIMIT = 100;

export class Details {
  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.memo = new Memo();
    element("details-close").addEventListener("click", () => scene.state.set({ function: "" }));
  }

  show() {
    const { chosen, state, matches } = this.scene;
    const title = state.get("function");
    element("details").hidden = !title;
    if (title) this.memo.of([chosen, title, matches], () => this.fill(title));
  }

  /** @param {string} title */
  fill(title) {
    const { scene } = this;
    const { chosen, profile } = scene;
    const name = profile.names.indexOf(title, 1);
    const { own, callers, callees, lines, selfLines } = examineFunction(chosen, name);
    const total = own.sums.get("Total");
    element("details-name").textContent = title;
    element("details-facts").replaceChildren(
      ...(total
        ? [
            make("p", "faint", [KINDS[chosen.kindOfName[name]].name, profile.libraries[name]].filter(Boolean).join(" · ")),
            make("p", "", `Total ${scene.describe(total)}`),
            make("p", "", `Self ${scene.describe(own.sums.get("Self") ?? { samples: 0, value: 0 })}`),
          ]
        : [make("p", "faint", "It is in none of the chosen samples.")]),
    );

    /** @type {(id: string, tally: import("./stats.js").Tally, cell: (key: number | string) => HTMLElement) => void} */
    const list = (id, tally, cell) => {
      const sums = tally.largestFirst();
      const whole = total?.value ?? 0;
      const items = sums.slice(0, LIST_LIMIT).map(({ key, value, samples }) => make("li", "", meter(percent(value, whole), value / whole), make("span", "faint count", grouped(samples)), cell(key)));
      if (sums.length > LIST_LIMIT) items.push(make("li", "faint more", `and ${counted(sums.length - LIST_LIMIT, "other")}`));
      element(id).replaceChildren(...items);
      /** @type {HTMLElement} */ (element(id).parentElement).hidden = sums.length === 0;
    };
    /** @param {number | string} key */
    const link = (key) => {
      const button = make("button", "link", nameCell(scene, Number(key), chosen.kindOfName[Number(key)], 40));
      button.addEventListener("click", () => scene.state.set({ function: profile.names[Number(key)] }));
      return button;
    };
    list("callers", callers, link);
    list("callees", callees, link);
    list("lines", lines, (key) => {
      const self = selfLines.sums.get(key);
      const cell = make("span", "name", String(key).replace(/^.*\//, ""), make("span", "faint", self ? ` · self ${grouped(self.samples)}` : ""));
      cell.title = String(key);
      return cell;
    });
  }
}
