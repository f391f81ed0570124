// Wires the page's controls to the state, and the state to the views.
import { CallTree } from "./calltree.js";
import { Profile } from "./data.js";
import { Details } from "./details.js";
import { element, hideTooltip } from "./dom.js";
import { Flame } from "./flame.js";
import { FunctionTable } from "./functions.js";
import { Header } from "./header.js";
import { JniView } from "./jni.js";
import { LatencyView } from "./latency.js";
import { Scene } from "./scene.js";
import { Selectors } from "./selectors.js";
import { StageView } from "./stages.js";
import { State } from "./state.js";
import { Timeline } from "./timeline.js";

const pageProfile = new Profile(JSON.parse(element("profile").textContent ?? ""));
const pageState = new State(pageProfile.data.state, render);
const pageScene = new Scene(pageProfile, pageState);
const latency = new LatencyView(pageScene);
const parts = [new Header(pageScene), new Selectors(pageScene), new Details(pageScene), new Timeline(pageScene)];

/** @type {Map<string, {show: () => void, onKey: (key: string) => boolean}>} */
const views = new Map();
views.set("flame", new Flame(pageScene)).set("tree", new CallTree(pageScene)).set("functions", new FunctionTable(pageScene));
if (pageProfile.data.jni) views.set("jni", new JniView(pageState, pageProfile.data.jni));
if (latency.histograms.size > 0) views.set("latency", latency);
if (pageProfile.labelSets.some((set) => set.has("stage"))) views.set("stages", new StageView(pageScene));

const search = /** @type {HTMLInputElement} */ (element("search"));
const help = /** @type {HTMLDialogElement} */ (element("help"));
const splitMenu = /** @type {HTMLSelectElement} */ (element("by"));
const darkScheme = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} selector */
function controls(selector) {
  return /** @type {HTMLInputElement[]} */ (Array.from(document.querySelectorAll(selector)));
}

function viewName() {
  return views.has(pageState.get("view")) ? pageState.get("view") : "flame";
}

function isDark() {
  return pageState.get("theme") ? pageState.get("theme") === "dark" : darkScheme.matches;
}

function render() {
  const view = viewName();
  hideTooltip();
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  for (const part of controls("[data-views]")) part.hidden = !part.dataset.views?.split(" ").includes(view);
  for (const tab of controls("[data-tab]")) {
    tab.hidden = !views.has(tab.dataset.tab ?? "");
    tab.setAttribute("aria-selected", String(tab.dataset.tab === view));
  }
  for (const button of controls("[data-switch]")) button.setAttribute("aria-pressed", String(!!pageState.get(button.dataset.switch ?? "")));
  for (const menu of controls("#switches select")) {
    menu.value = pageState.get(menu.name);
    menu.classList.toggle("set", menu.value !== "");
  }
  if (search.value !== pageState.get("search")) search.value = pageState.get("search");
  splitMenu.hidden = splitMenu.length < 2 || view === "functions";
  element("widths").hidden = !pageScene.runs || view !== "flame";
  element("reset").toggleAttribute("disabled", !pageState.get("zoom") && !pageState.get("range"));
  for (const part of parts) part.show();
  views.get(view)?.show();
}

/** @param {string} key */
function flip(key) {
  if (key === "reverse") {
    // Callers hang down from their leaf, and the way to a zoomed frame is another one.
    const isOn = !pageState.get(key);
    pageState.set({ reverse: isOn ? "1" : "", icicle: pageState.get("icicle") ? "" : "1", zoom: "" });
  } else {
    pageState.set({ [key]: pageState.get(key) ? "" : "1", ...(key === "threads" ? { zoom: "" } : {}) });
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { key, target } = event;
  if (help.open || event.altKey) return;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "f" || target === search) return;
    search.select();
  } else if (key === "Escape") {
    search.blur();
    pageState.set(pageState.get("function") ? { function: "" } : { search: "", zoom: "", range: "" });
  } else if (target === search) {
    if (key !== "Enter") return;
    search.blur();
    views.get(viewName())?.onKey("n");
  } else if (target instanceof HTMLSelectElement || (target instanceof HTMLButtonElement && key === "Enter")) {
    return;
  } else if (key === "/") {
    search.select();
  } else if (!views.get(viewName())?.onKey(key)) {
    const button = controls("[data-key]").find(({ dataset, hidden }) => dataset.key === key && !hidden);
    if (!button) return;
    button.click();
  }
  event.preventDefault();
}

for (const keys of new Set([...pageProfile.labelSets.flatMap((set) => [...set.keys()]), pageState.get("by")].filter(Boolean).sort())) {
  splitMenu.add(new Option(`By ${keys.replaceAll("\n", ", ")}`, keys));
}
splitMenu.addEventListener("change", () => pageState.set({ by: splitMenu.value, zoom: "" }));
for (const tab of controls("[data-tab]")) tab.addEventListener("click", () => pageState.set({ view: tab.dataset.tab ?? "" }));
for (const button of controls("[data-switch]")) button.addEventListener("click", () => flip(button.dataset.switch ?? ""));
for (const menu of controls("#switches select")) menu.addEventListener("change", () => pageState.set({ [menu.name]: menu.value }));
// After a click with the mouse, Enter belongs to the view again.
addEventListener("click", ({ detail }) => detail > 0 && document.activeElement instanceof HTMLButtonElement && document.activeElement.blur());
search.addEventListener("input", () => pageState.set({ search: search.value }, false));
element("reset").addEventListener("click", () => pageState.set({ zoom: "", range: "" }));
element("theme").addEventListener("click", () => pageState.set({ theme: isDark() ? "light" : "dark" }, false));
element("show-help").addEventListener("click", () => help.showModal());
help.addEventListener("click", () => help.close());
darkScheme.addEventListener("change", render);
addEventListener("keydown", onKey);
addEventListener("resize", render);
render();
