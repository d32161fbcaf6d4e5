// @ts-check
// The scripts of this folder are joined into one module. This one holds the profile.

/**
 * @typedef {{fill: string, ink: string, label: string}} Swatch
 * @typedef {{period: number, steps: {size: number, suffix: string}[], values: number[]}} Column
 * @typedef {{name: string, event: string, note: string, column: number}} Width
 * @typedef {{name: string, column: number, whole: number, base: number, objects: Record<number, [string, number][]>}} Counter
 *   Its objects are the values of the label data, by stack.
 *
 * @typedef {object} Scale
 * @property {string} name
 * @property {string} meaning
 * @property {string} event If set, the scale goes only with the widths of this event.
 * @property {"proportion" | "quotient" | "change" | ""} kind Empty for the scale of binaries.
 * @property {number} over
 * @property {number} under
 * @property {number} unmeasured The part of under in which over cannot be measured.
 * @property {number[]} bounds
 * @property {Swatch[]} swatches
 * @property {Swatch[]} keys For a change, the colours of new code and of code that is gone.
 * @property {{excess: number, tooMuch: boolean}} loss As calltree.Loss.
 * @property {string[] | null} supported If set, the keys of the only paths whose ratio is beyond doubt.
 * @property {string} rest What it means that a frame has no swatch.
 *
 * @typedef {object} Profile What data.go writes. Columns and frames are given by index, or -1 for none.
 * @property {string[]} names
 * @property {string[]} labels
 * @property {string[]} binaries
 * @property {("new" | "gone" | "unmatched" | "")[]} statuses
 * @property {string[]} formerNames
 * @property {string[]} notes
 * @property {boolean} labelled Whether each stack starts with the value of a label.
 * @property {number} shownObjects
 * @property {number[]} stacks
 * @property {Column[]} columns
 * @property {Counter[]} events
 * @property {Width[]} widths
 * @property {Scale[]} scales
 * @property {number} width
 * @property {string} scale
 * @property {boolean} inverted
 * @property {number} minSamples
 * @property {number} noiseSigmas
 * @property {number} maxUnmeasured
 *
 * @typedef {object} Path A node of the call tree.
 * @property {number} frame
 * @property {number} depth
 * @property {Path | null} parent
 * @property {number[]} stacks Those that start with this path.
 * @property {number[]} sums Of each column, over those stacks.
 * @property {Path[]} [children] Once they were asked for.
 */

/** @param {string} packed @returns {Promise<Profile>} */
async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const [profile, stacks] = await new Response(json).json();
  return { ...profile, stacks };
}

/** A call tree that grows only where it is looked at, which is what keeps large profiles quick. */
class Tree {
  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    const packed = profile.stacks;
    /** Stack i is frames[starts[i]] up to frames[starts[i + 1]], callers first. */
    this.starts = [0];
    for (let at = 0, end = 0; at < packed.length; at += 2 + packed[at + 1]) {
      this.starts.push((end += packed[at] + packed[at + 1]));
    }
    const count = this.starts.length - 1;
    this.frames = new Int32Array(this.starts[count]);
    for (let stack = 0, at = 0; stack < count; stack++) {
      const shared = packed[at++];
      const last = this.starts[Math.max(stack - 1, 0)];
      this.frames.copyWithin(this.starts[stack], last, last + shared);
      let to = this.starts[stack] + shared;
      for (let left = packed[at++]; left > 0; left--) this.frames[to++] = packed[at++];
    }
    const all = Array.from({ length: count }, (_, stack) => stack);
    /** @type {Path} */
    this.root = { frame: -1, depth: 0, parent: null, stacks: all, sums: this.sums(all) };
    this.inverted = profile.inverted;
  }

  invert() {
    this.inverted = !this.inverted;
    this.root.children = undefined;
  }

  /** @param {number[]} stacks */
  sums(stacks) {
    return this.profile.columns.map(({ values }) => {
      let sum = 0;
      for (const stack of stacks) sum += values[stack];
      return sum;
    });
  }

  /** @param {Path} path */
  name(path) {
    return this.profile.names[path.frame] ?? "all";
  }

  /** What data.go calls a path. @param {Path} path */
  key(path) {
    return `${this.inverted}:${path.depth}:${path.stacks[0]}`;
  }

  /** The paths that are one frame longer, in order of name. @param {Path} parent @returns {Path[]} */
  children(parent) {
    if (parent.children) return parent.children;
    const { starts, frames } = this;
    const labels = this.profile.labelled ? 1 : 0;
    const inverted = this.inverted && parent.depth >= labels;
    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (const stack of parent.stacks) {
      if (starts[stack] + parent.depth === starts[stack + 1]) continue;
      const frame = frames[inverted ? starts[stack + 1] - 1 - (parent.depth - labels) : starts[stack] + parent.depth];
      const group = groups.get(frame);
      if (group) group.push(stack);
      else groups.set(frame, [stack]);
    }
    parent.children = Array.from(groups, ([frame, stacks]) => {
      const same = stacks.length === parent.stacks.length;
      return { frame, depth: parent.depth + 1, parent, stacks: same ? parent.stacks : stacks, sums: same ? parent.sums : this.sums(stacks) };
    });
    return parent.children.sort((a, b) => (this.name(a) < this.name(b) ? -1 : 1));
  }

  /** The sums over the stacks that end with a path. @param {Path} path */
  own(path) {
    return this.sums(path.stacks.filter((stack) => this.starts[stack] + path.depth === this.starts[stack + 1]));
  }

  /** The names along a path. @param {Path} path */
  names(path) {
    const names = [];
    for (; path.parent; path = path.parent) names.push(this.name(path));
    return names.reverse();
  }

  /** The longest path that starts as the names do. @param {string[]} names */
  follow(names) {
    let path = this.root;
    for (const name of names) {
      const next = this.children(path).find((child) => this.name(child) === name);
      if (!next) break;
      path = next;
    }
    return path;
  }
}
