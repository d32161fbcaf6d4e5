// @ts-check
// The <flame-graph> element: its controls, mouse and keys.

/** The state and controls of a graph that has been shown. */
class View {
  /** @type {Row[]} */
  rows = [];
  /** The path under the mouse or the keyboard's cursor. @type {Path | null} */
  cursor = null;
  /** Which frames the search matches, if there is one. @type {boolean[] | null} */
  matches = null;

  /** @param {ShadowRoot} root @param {Profile} profile */
  constructor(root, profile) {
    /** @type {Record<"legend" | "empty" | "scroller" | "rows" | "tooltip" | "matches", HTMLElement> & Record<"width" | "color", HTMLSelectElement> &
     *   Record<"invert" | "reset", HTMLButtonElement> & {search: HTMLInputElement, canvas: HTMLCanvasElement}} */
    const ui = /** @type {any} */ (Object.fromEntries(Array.from(root.querySelectorAll("[id]"), (part) => [part.id, part])));
    this.ui = ui;
    this.profile = profile;
    this.tree = new Tree(profile);
    this.focus = this.tree.root;
    this.width = profile.widths[profile.width];
    this.scale = profile.scales[0];

    ui.width.append(...profile.widths.map((width) => new Option(width.name, width.name, false, width === this.width)));
    ui.width.onchange = () => this.choose(this.scale.name);
    ui.color.onchange = () => this.choose(ui.color.value);
    ui.invert.onclick = () => this.invert();
    ui.reset.onclick = () => (this.zoom(this.tree.root), ui.canvas.focus());
    ui.search.oninput = () => this.search();
    ui.scroller.onscroll = () => this.draw();
    ui.canvas.onwheel = ui.canvas.onmouseleave = ui.canvas.onblur = () => this.point(null);
    ui.canvas.onmousemove = (event) => this.point(this.pathAt(event), event);
    ui.canvas.onclick = (event) => this.zoom(this.pathAt(event) ?? this.focus);
    root.addEventListener("keydown", (event) => this.key(/** @type {KeyboardEvent} */ (event)));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(ui.scroller);
    this.choose(profile.scale);
  }

  /** Takes the width from its menu, and the named scale if that goes with it. @param {string} name */
  choose(name) {
    const { ui, profile } = this;
    this.width = profile.widths[ui.width.selectedIndex];
    const scales = profile.scales.filter(({ event }) => !event || event === this.width.event);
    this.scale = scales.find((scale) => scale.name === name) ?? scales[0];
    ui.color.replaceChildren(...scales.map((scale) => new Option(scale.name, scale.name, false, scale === this.scale)));
    ui.legend.replaceChildren(...legend(this.scale));
    while (this.focus.parent && this.focus.sums[this.width.column] === 0) this.focus = this.focus.parent;
    this.search();
    this.zoom(this.focus);
  }

  invert() {
    this.tree.invert();
    this.ui.scroller.scrollTop = 0;
    this.zoom(this.tree.root);
  }

  /** @param {Path} path */
  zoom(path) {
    this.focus = path;
    this.layOut();
    this.point(null);
  }

  search() {
    const { ui, tree } = this;
    const text = ui.search.value.trim();
    this.matches = text ? this.profile.names.map(matcher(text)) : null;
    ui.matches.textContent = "";
    if (this.matches) {
      const count = this.matches.filter(Boolean).length;
      const { column, name } = this.width;
      const share = percent(tree.sums(tree.through(this.matches))[column] / tree.root.sums[column] || 0);
      ui.matches.textContent = count ? `${count} ${count === 1 ? "function" : "functions"}, ${share} of ${name}` : "No match";
    }
    this.draw();
  }

  layOut() {
    const { ui } = this;
    if (ui.rows.clientWidth === 0) return; // It is hidden, and will be resized when it is shown again.
    this.rows = layOut(this.tree, this.focus, this.width.column, ui.rows.clientWidth);
    ui.empty.hidden = this.rows.length > 0;
    ui.empty.textContent = `The profile has no samples of ${this.width.name}.`;
    ui.reset.disabled = !this.focus.parent;
    ui.invert.ariaPressed = String(this.tree.inverted);
    ui.rows.style.height = `${this.rows.length * rowHeight}px`;
    ui.canvas.style.height = `${Math.min(ui.scroller.clientHeight, this.rows.length * rowHeight)}px`;
    this.draw();
  }

  draw() {
    draw(this.ui.canvas, this.tree, this.rows, this.ui.scroller.scrollTop, (path) => {
      const found = this.matches?.[path.frame];
      // A search takes the colour from all else, or a pale match would not stand out.
      const missed = this.matches && !found;
      return {
        swatch: missed ? undefined : paint(this.profile, this.scale, path),
        opacity: missed || (!found && path.depth < this.focus.depth) ? 0.35 : 1,
        outline: path === this.cursor ? 2 : found ? 1 : 0,
      };
    });
  }

  /** @param {MouseEvent} event */
  pathAt({ offsetX, offsetY }) {
    const row = this.rows[Math.floor((offsetY + this.ui.scroller.scrollTop) / rowHeight)];
    return row?.boxes.find(({ x, width }) => offsetX >= Math.round(x) && offsetX < Math.round(x + width))?.path ?? null;
  }

  /** Puts the cursor on a path, and its tooltip near a point of the window. @param {Path | null} path */
  point(path, { clientX, clientY } = { clientX: 0, clientY: 0 }) {
    const tip = this.ui.tooltip;
    if (path !== this.cursor) {
      this.cursor = path;
      tip.hidden = !path;
      tip.replaceChildren(...(path ? tooltip(this.tree, path, this.width, this.scale) : []));
      this.ui.canvas.style.cursor = path ? "pointer" : "";
      this.draw();
    }
    if (!path) return;
    const gap = 16;
    const fitsBelow = clientY + gap + tip.offsetHeight < innerHeight;
    tip.style.left = `${Math.max(0, Math.min(clientX + gap, document.documentElement.clientWidth - tip.offsetWidth - gap / 2))}px`;
    tip.style.top = `${Math.max(0, fitsBelow ? clientY + gap : clientY - gap - tip.offsetHeight)}px`;
  }

  /** Moves the keyboard's cursor to a box, if there is one, and scrolls to it. @param {Box | undefined} box */
  visit(box) {
    if (!box) return;
    const { scroller, canvas } = this.ui;
    const y = box.path.depth * rowHeight;
    canvas.focus();
    scroller.scrollTop = Math.min(y, Math.max(scroller.scrollTop, y + rowHeight - scroller.clientHeight));
    const { left, top } = scroller.getBoundingClientRect();
    this.point(box.path, { clientX: left + box.x, clientY: top + y - scroller.scrollTop + rowHeight / 2 });
  }

  /** @param {Path | null} path */
  boxOf(path) {
    return this.rows[path?.depth ?? -1]?.boxes.find((box) => box.path === path);
  }

  /** Visits the next match that is in the graph, from the widest down. */
  nextMatch() {
    const found = this.rows.flatMap(({ boxes }) => boxes.filter(({ path }) => this.matches?.[path.frame])).sort((a, b) => b.width - a.width);
    this.visit(found[(found.findIndex(({ path }) => path === this.cursor) + 1) % found.length]);
  }

  /** @param {string} key @returns {Box | undefined} */
  neighbour(key) {
    const { cursor } = this;
    if (!cursor) return this.boxOf(this.focus);
    if (key === "ArrowUp") return this.boxOf(cursor.parent);
    if (key === "ArrowDown") {
      return this.rows[cursor.depth + 1]?.boxes.filter(({ path }) => path.parent === cursor).sort((a, b) => b.width - a.width)[0];
    }
    const boxes = this.rows[cursor.depth]?.boxes ?? [];
    return boxes[boxes.findIndex(({ path }) => path === cursor) + (key === "ArrowLeft" ? -1 : 1)];
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const { ui, cursor } = this;
    /** @param {HTMLSelectElement} menu */
    const cycle = (menu) => {
      menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
      menu.dispatchEvent(new Event("change"));
    };
    /** @param {Path} path */
    const zoom = (path) => (this.zoom(path), this.visit(this.boxOf(cursor)));
    const clear = () => ((ui.search.value = ""), this.search(), ui.canvas.focus());
    const move = () => this.visit(this.neighbour(event.key));

    /** @type {Record<string, () => void>} */
    const letters = { "/": () => (ui.search.focus(), ui.search.select()), n: () => this.nextMatch(), i: () => this.invert(), w: () => cycle(ui.width), c: () => cycle(ui.color) };
    /** @type {Record<string, () => void>} */
    const inGraph = {
      ArrowLeft: move, ArrowRight: move, ArrowUp: move, ArrowDown: move,
      Enter: () => zoom(cursor ?? this.focus),
      Backspace: () => zoom(this.focus.parent ?? this.focus),
      Escape: () => (this.focus.parent ? zoom(this.tree.root) : (this.point(null), clear())),
    };
    const actions = event.target === ui.search ? { Enter: letters.n, Escape: clear } : { ...letters, ...(event.target === ui.canvas && inGraph) };
    const action = /** @type {Record<string, (() => void) | undefined>} */ (actions)[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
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

class FlameGraph extends HTMLElement {
  #root = this.attachShadow({ mode: "open" });

  connectedCallback() {
    this.#root.append(/** @type {HTMLTemplateElement} */ (document.getElementById("flame-graph")).content.cloneNode(true));
    const watcher = new IntersectionObserver(async (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      new View(this.#root, await unpack(this.textContent ?? ""));
      this.toggleAttribute("drawn", true);
    }, { rootMargin: "200px" });
    watcher.observe(this);
  }

  /** @override */
  focus() {
    this.#root.getElementById("canvas")?.focus();
  }
}

customElements.define("flame-graph", FlameGraph);
