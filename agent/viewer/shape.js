// Merges all stacks by the names of the frames that the switches leave in. Nothing here depends on
// which samples are chosen.
import { KIND, isJava } from "./kinds.js";

/**
 * @typedef {object} Switches
 * @property {boolean} inlined
 * @property {boolean} plumbing
 * @property {boolean} kernel
 * @property {string} recursion what to fold: "", "direct" or "all"
 * @property {string} code "", "java" or "native"
 */

/** A tree that grows by lookups of (parent, name). Node 0 is the root. */
class Trie {
  /** @param {number} capacity */
  constructor(capacity) {
    this.count = 1;
    this.parent = new Int32Array(capacity);
    this.name = new Int32Array(capacity);
    // Most nodes have one child, which then needs no hashing.
    this.firstChild = new Int32Array(capacity);
    this.slots = new Int32Array(2 ** Math.ceil(Math.log2(capacity * 1.5)));
  }

  /**
   * @param {number} parent
   * @param {number} name
   */
  add(parent, name) {
    this.parent[this.count] = parent;
    this.name[this.count] = name;
    return this.count++;
  }

  /**
   * @param {number} parent
   * @param {number} name
   */
  child(parent, name) {
    const first = this.firstChild[parent];
    if (!first) return (this.firstChild[parent] = this.add(parent, name));
    if (this.name[first] === name) return first;
    const { slots } = this;
    const hash = Math.imul(Math.imul(parent, 0x9e3779b1) ^ name, 0x85ebca6b);
    for (let at = hash ^ (hash >>> 15); ; at++) {
      at &= slots.length - 1;
      const node = slots[at];
      if (!node) return (slots[at] = this.add(parent, name));
      if (this.parent[node] === parent && this.name[node] === name) return node;
    }
  }

  /**
   * @param {number} parent
   * @param {number} name
   * @param {string} recursion
   */
  descend(parent, name, recursion) {
    for (let node = recursion ? parent : 0; node; node = recursion === "all" ? this.parent[node] : 0) {
      if (this.name[node] === name) return node;
    }
    return this.child(parent, name);
  }
}

/**
 * @param {Switches} switches
 * @param {string} code
 * @returns {boolean[]} by kind
 */
function shownKinds(switches, code) {
  return Object.values(KIND).map((kind) => {
    if (kind === KIND.marker || kind === KIND.detail || kind === KIND.thread) return true;
    if (!switches.inlined && (kind === KIND.inlined || kind === KIND["native inlined"])) return false;
    if (!switches.kernel && kind === KIND.kernel) return false;
    return code === "java" ? isJava(kind) : code !== "native" || !isJava(kind);
  });
}

/** Nodes are numbered in preorder, so what is under `node` is the range up to `end[node]`. */
export class Shape {
  /**
   * @param {import("./data.js").Profile} profile
   * @param {Switches} switches
   */
  constructor(profile, switches) {
    const { frames, stacks, totals } = profile;
    const { code, recursion } = switches;
    const count = stacks.parent.length;
    const trie = new Trie(count * (code ? 2 : 1) + 1);
    /** The caller of each stack's last frame. */
    this.callers = switches.plumbing || code === "java" ? stacks.parent : stacks.shownParent;
    const { callers } = this;

    /** @type {(shown: boolean[], skips: Uint8Array | null) => Int32Array} */
    const merge = (shown, skips) => {
      const nodes = new Int32Array(count);
      for (let stack = 1; stack < count; stack++) {
        if (skips?.[stack]) continue;
        const frame = stacks.frame[stack];
        const parent = nodes[callers[stack]];
        nodes[stack] = shown[frames.kind[frame]] ? trie.descend(parent, frames.name[frame], recursion) : parent;
      }
      return nodes;
    };
    const nodeOfStack = merge(shownKinds(switches, code), null);

    if (code === "java") {
      // A stack without Java stays as it is, as with `cstack=no`.
      const hasJava = new Uint8Array(count);
      for (let stack = 1; stack < count; stack++) hasJava[stack] = hasJava[callers[stack]] | Number(isJava(frames.kind[stacks.frame[stack]]));
      merge(shownKinds(switches, ""), hasJava).forEach((node, stack) => hasJava[stack] || (nodeOfStack[stack] = node));
    }
    // Time in Java is not the own time of the native function that called it.
    const nodeOfTotal = totals.stack.map((stack) => (code === "native" && isJava(frames.kind[stacks.frame[stack]]) ? trie.child(nodeOfStack[stack], profile.javaName) : nodeOfStack[stack]));

    this.count = trie.count;
    this.parent = new Int32Array(trie.count);
    this.name = new Int32Array(trie.count);
    this.end = new Int32Array(trie.count);
    const numbers = this.renumber(trie);
    for (let stack = 1; stack < count; stack++) nodeOfStack[stack] = numbers[nodeOfStack[stack]];
    this.nodeOfStack = nodeOfStack;
    this.nodeOfTotal = nodeOfTotal.map((node) => numbers[node]);
  }

  /**
   * @param {Trie} trie
   * @returns {Int32Array} the new number of each of its nodes
   */
  renumber({ count, parent, name }) {
    const sizes = new Int32Array(count).fill(1);
    for (let node = count - 1; node > 0; node--) sizes[parent[node]] += sizes[node];
    const numbers = new Int32Array(count);
    this.end[0] = 1;
    for (let node = 1; node < count; node++) {
      const above = numbers[parent[node]];
      const number = (numbers[node] = this.end[above]);
      this.end[above] += sizes[node];
      this.end[number] = number + 1;
      this.parent[number] = above;
      this.name[number] = name[node];
    }
    return numbers;
  }
}
