// @ts-check
// Which functions and paths a search matches.

/** The most paths that a search leads to. */
const maxMatches = 500;

class Search {
  /** @param {Tree} tree @param {string} text */
  constructor(tree, text) {
    const { profile, starts, frames } = tree;
    const matches = matcher(text);
    this.tree = tree;
    /** By frame. A label can be shorter than the name, which matches only if it is given whole. */
    this.wanted = profile.labels.map((label, frame) => matches(label) || profile.names[frame] === text);
    /** The frames that were found. @type {Set<number>} */
    this.functions = new Set();
    /** By stack, how many wanted frames it has. */
    this.counts = new Int32Array(tree.root.stacks.length);
    for (const stack of tree.root.stacks) {
      for (let at = starts[stack]; at < starts[stack + 1]; at++) {
        if (!this.wanted[frames[at]]) continue;
        this.functions.add(frames[at]);
        this.counts[stack]++;
      }
    }
  }

  /** @param {Width} width */
  summary({ column, name }) {
    const { tree, functions: { size } } = this;
    if (size === 0) return "No match";
    const sums = tree.sums(tree.root.stacks.filter((stack) => this.counts[stack] > 0));
    return `${size} ${size === 1 ? "function" : "functions"}, ${percent(sums[column] / tree.root.sums[column] || 0)} of ${name}`;
  }

  /** The matching paths of the whole tree, the widest first. A function that calls itself counts once. @param {number} column */
  paths(column) {
    const found = [];
    // The paths to look at, the widest last, each with the number of wanted frames on it.
    const queue = [{ path: this.tree.root, passed: 0 }];
    for (let next; found.length < maxMatches && (next = queue.pop()); ) {
      const { path, passed } = next;
      if (this.wanted[path.frame] && path.frame !== path.parent?.frame) found.push(path);
      if (!path.stacks.some((stack) => this.counts[stack] > passed)) continue;
      for (const child of this.tree.children(path)) {
        if (!child.stacks.some((stack) => this.counts[stack] > passed)) continue;
        const place = queue.findLastIndex((other) => other.path.sums[column] < child.sums[column]) + 1;
        queue.splice(place, 0, { path: child, passed: passed + Number(this.wanted[child.frame]) });
      }
    }
    return found.sort((a, b) => b.sums[column] - a.sums[column] || a.stacks[0] - b.stacks[0]);
  }
}

/** Names are full of brackets and stars, so text matches as it stands, or else as a regular expression. @param {string} text */
function matcher(text) {
  let pattern = /(?!)/;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    // It is only text, then.
  }
  return (/** @type {string} */ name) => name.toLowerCase().includes(text.toLowerCase()) || pattern.test(name);
}
