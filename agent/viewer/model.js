// The profile that the page holds, as a call tree.

/**
 * @typedef {object} Data
 * @property {number} version
 * @property {string} title
 * @property {number} pid
 * @property {string} command
 * @property {string} jvm
 * @property {string} event
 * @property {string} engine
 * @property {number} startMs
 * @property {number} durationMs
 * @property {number} intervalNs
 * @property {number} minWidthPpm
 * @property {boolean} icicle
 * @property {string[]} notes
 * @property {number} samples
 * @property {number} whole
 * @property {[string, number][]} reasons
 * @property {string[]} kinds
 * @property {string[]} labels
 * @property {number[]} nodes four numbers each: distance back to the parent, label, kind, self
 */

/**
 * @typedef {object} Frame
 * @property {string} label
 * @property {string} kind
 * @property {Frame | null} parent
 * @property {Frame[]} children in order of their labels
 * @property {number} depth
 * @property {number} left samples before this frame, across the graph
 * @property {number} self
 * @property {number} total
 */

/**
 * Returns every frame, the root first and each parent before its children.
 * @param {Data} data
 * @returns {Frame[]}
 */
export function buildFrames(data) {
  /** @type {Frame[]} */
  const frames = [
    { label: data.labels[0], kind: "thread", parent: null, children: [], depth: 0, left: 0, self: 0, total: 0 },
  ];
  for (let at = 0; at < data.nodes.length; at += 4) {
    const parent = frames[frames.length - data.nodes[at]];
    const self = data.nodes[at + 3];
    const label = data.labels[data.nodes[at + 1]];
    const kind = data.kinds[data.nodes[at + 2]];
    const frame = { label, kind, parent, children: [], depth: parent.depth + 1, left: 0, self, total: self };
    parent.children.push(frame);
    frames.push(frame);
  }
  for (let id = frames.length - 1; id > 0; id--) {
    const { parent, total } = frames[id];
    if (parent) parent.total += total;
  }
  for (const frame of frames) {
    frame.children.sort((a, b) => (a.label < b.label ? -1 : 1));
    let left = frame.left;
    for (const child of frame.children) {
      child.left = left;
      left += child.total;
    }
  }
  return frames;
}

/**
 * Visits `root` and what is under it, without recursion, since stacks can be very deep.
 * @param {Frame} root
 * @param {(frame: Frame) => boolean} visit returns whether to go on into the frame's children
 */
export function visitFrames(root, visit) {
  const waiting = [root];
  for (let frame = waiting.pop(); frame; frame = waiting.pop()) {
    if (visit(frame)) for (const child of frame.children) waiting.push(child);
  }
}

/**
 * Makes a test for labels. Text that is no valid regex is searched for as it stands.
 * @param {string} query
 * @returns {(label: string) => boolean}
 */
export function makeMatcher(query) {
  try {
    const pattern = new RegExp(query);
    return (label) => label.includes(query) || pattern.test(label);
  } catch {
    return (label) => label.includes(query);
  }
}

/**
 * The samples under `root` that have a matching frame, each counted once.
 * @param {Frame} root
 * @param {(label: string) => boolean} matches
 * @returns {number}
 */
export function countMatched(root, matches) {
  let count = 0;
  visitFrames(root, (frame) => {
    const found = frame.parent !== null && matches(frame.label);
    if (found) count += frame.total;
    return !found;
  });
  return count;
}
