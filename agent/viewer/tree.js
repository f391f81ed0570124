// The call tree of the chosen samples, from the root or from the leaf. A branch finds its children
// when it is first asked, so a view pays only for what it shows.
import { KIND } from "./kinds.js";
import { hashName } from "./names.js";

const STEP_LETTERS = 4;

export class Branch {
  /**
   * @param {Branch | null} parent
   * @param {number} name
   * @param {number} kind
   * @param {number} node in the shape
   */
  constructor(parent, name, kind, node) {
    this.parent = parent;
    this.name = name;
    this.kind = kind;
    this.node = node;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** Its items are this range of the tree's `order`. */
    this.from = 0;
    this.to = 0;
    /** The value before it, across the graph. */
    this.left = 0;
    this.value = 0;
    this.samples = 0;
    /** Known with the children. */
    this.self = 0;
    /** @type {Branch[] | null} */
    this.children = null;
    /** @type {import("./diff.js").Change | null} */
    this.change = null;
  }
}

export class Tree {
  /**
   * @param {import("./selection.js").Chosen} chosen
   * @param {boolean} leafFirst
   * @param {import("./roots.js").Roots} roots
   */
  constructor(chosen, leafFirst, roots) {
    this.chosen = chosen;
    this.names = chosen.profile.names;
    this.leafFirst = leafFirst;
    this.roots = roots;
    this.order = chosen.node.map((_, item) => item);
    /** From the leaf: the node that each item comes to next. */
    this.next = chosen.node.slice();
    // Room for the work of `split`.
    this.groups = new Int32Array(chosen.size);
    this.sorted = new Int32Array(chosen.size);
    this.groupOfName = new Int32Array(this.names.length);
    this.hashes = new Int32Array(this.names.length);
    this.root = Object.assign(new Branch(null, 0, KIND.thread, 0), { to: chosen.size, value: chosen.allValue, samples: chosen.allSamples });
  }

  /** @param {number} name */
  hash(name) {
    return (this.hashes[name] ||= hashName(this.names[name]));
  }

  /**
   * @param {Branch} branch
   * @returns {Branch[]} in the order of their names or, from the leaf, the widest first
   */
  children(branch) {
    if (branch.children) return branch.children;
    const children = this.split(branch).sort((a, b) => (this.leafFirst && b.value - a.value) || (this.names[a.name] < this.names[b.name] ? -1 : 1));
    let { left } = branch;
    for (const child of children) {
      child.left = left;
      left += child.value;
    }
    return (branch.children = children);
  }

  /**
   * Groups a branch's items by their next frame, and keeps their order within each group.
   * @param {Branch} branch
   */
  split(branch) {
    const { chosen, order, next, groups, groupOfName, leafFirst } = this;
    const { shape } = chosen;
    /** @type {Branch[]} */
    const children = [];
    let ending = 0;
    for (let at = branch.from, below = branch.node + 1; at < branch.to; at++) {
      const item = order[at];
      const root = branch.node ? 0 : this.roots.at(chosen.total[item], branch.depth);
      let node = 0;
      if (leafFirst && !root) {
        node = next[item];
        next[item] = shape.parent[node];
      } else if (!root && chosen.node[item] !== branch.node) {
        while (shape.end[below] <= chosen.node[item]) below = shape.end[below];
        node = below;
      }
      const name = root || shape.name[node];
      if (!node && !root) {
        groups[at] = 0;
        branch.self += chosen.value[item];
        ending++;
        continue;
      }
      if (!groupOfName[name]) {
        const kind = root ? KIND.thread : leafFirst ? chosen.kindOfName[name] : chosen.kindOfNode[node];
        groupOfName[name] = children.push(new Branch(branch, name, kind, node));
      }
      const child = children[(groups[at] = groupOfName[name]) - 1];
      child.to++;
      child.value += chosen.value[item];
      child.samples += chosen.samples[item];
    }

    let start = branch.from + ending;
    for (const child of children) {
      groupOfName[child.name] = 0;
      child.from = start;
      start += child.to;
      child.to = child.from;
    }
    ending = branch.from;
    for (let at = branch.from; at < branch.to; at++) this.sorted[groups[at] ? children[groups[at] - 1].to++ : ending++] = order[at];
    for (let at = branch.from; at < branch.to; at++) order[at] = this.sorted[at];
    return children;
  }

  /** @param {Branch} branch */
  step(branch) {
    return this.hash(branch.name).toString(36).padStart(STEP_LETTERS, "0").slice(-STEP_LETTERS);
  }

  /**
   * @param {Branch} branch
   * @returns {string} the way to it, by names, so that it holds when the page is written again
   */
  pathOf(branch) {
    let path = "";
    for (; branch.parent; branch = branch.parent) path = this.step(branch) + path;
    return path;
  }

  /**
   * @param {string} path
   * @returns {Branch} the last branch on the way that this tree has
   */
  follow(path) {
    let branch = this.root;
    for (let at = 0; at < path.length; at += STEP_LETTERS) {
      const step = path.slice(at, at + STEP_LETTERS);
      const child = this.children(branch).find((candidate) => candidate.value > 0 && this.step(candidate) === step);
      if (!child) break;
      branch = child;
    }
    return branch;
  }
}
