// @ts-check
// The <flame-graph> element: its controls, mouse and keys.

/** The state and controls of a graph that has been shown. */
class View {
  /** @type {Row[]} */
  rows = [];
  /** The path under the mouse or the keyboard's cursor. @type {Path | null} */
  cursor = null;
  /** @type {Search | null} */
  search = null;
  /** The paths that the search leads to, once they were asked for, and the place of the last one visited. @type {{paths: Path[], at: number} | null} */
  tour = null;

  /** @param {ShadowRoot} root @param {Profile} profile @param {boolean} alone Whether the page and its address are the graph's. */
  constructor(root, profile, alone) {
    /** @type {Record<"legend" | "notes" | "empty" | "scroller" | "rows" | "tooltip" | "matches", HTMLElement> & Record<"width" | "color", HTMLSelectElement> &
     *   Record<"invert" | "reset" | "above", HTMLButtonElement> & {search: HTMLInputElement, canvas: HTMLCanvasElement}} */
    const ui = /** @type {any} */ (Object.fromEntries(Array.from(root.querySelectorAll("[id]"), (part) => [part.id, part])));
    this.ui = ui;
    this.alone = alone;
    this.profile = profile;
    this.tree = new Tree(profile);
    this.focus = this.tree.root;
    this.width = profile.widths[profile.width];
    this.scale = profile.scales[0];
    /** @type {Choices} */
    this.first = { width: this.width.name, color: profile.scale, inverted: profile.inverted, search: "", zoom: [] };

    ui.width.append(...profile.widths.map(({ name }) => new Option(name, name)));
    ui.width.onchange = () => this.choose(ui.width.value, this.scale.name);
    ui.color.onchange = () => this.choose(this.width.name, ui.color.value);
    ui.invert.onclick = () => this.invert();
    ui.reset.onclick = () => {
      this.open(this.tree.root);
      ui.canvas.focus();
    };
    ui.above.onclick = () => ui.scroller.scrollTo(0, 0);
    ui.search.oninput = () => {
      this.find();
      this.remember("replaceState"); // Back should not step through the letters.
    };
    ui.scroller.onscroll = () => this.draw();
    ui.canvas.onwheel = ui.canvas.onmouseleave = ui.canvas.onblur = () => this.point(null);
    ui.canvas.onmousemove = (event) => this.point(this.pathAt(event), event);
    ui.canvas.onclick = (event) => this.zoom(this.pathAt(event) ?? this.focus);
    for (const type of ["click", "change"]) root.addEventListener(type, () => this.remember("pushState"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.layOut())).observe(ui.scroller);
    if (alone) addEventListener("popstate", () => this.restore());
    this.restore();
  }

  /** Shows the view that the address names. */
  restore() {
    const { width, color, inverted, search, zoom } = fromFragment(this.alone ? location.hash.slice(1) : "", this.first);
    if (inverted !== this.tree.inverted) this.tree.invert();
    this.focus = this.tree.follow(zoom);
    this.ui.search.value = search;
    this.choose(width, color);
    this.open(this.focus);
  }

  /** Puts the view into the address, if it has changed. @param {"pushState" | "replaceState"} how */
  remember(how) {
    if (!this.alone) return;
    const { tree } = this;
    const search = this.ui.search.value.trim();
    const choices = { width: this.width.name, color: this.scale.name, inverted: tree.inverted, search, zoom: tree.names(this.focus) };
    const fragment = toFragment(choices, this.first);
    if (fragment !== location.hash.slice(1)) history[how](null, "", `#${fragment}`);
  }

  /** Takes the named width, and the named scale if that goes with it. @param {string} width @param {string} color */
  choose(width, color) {
    const { ui, profile } = this;
    this.width = profile.widths.find(({ name }) => name === width) ?? profile.widths[profile.width];
    const scales = profile.scales.filter(({ event }) => !event || event === this.width.event);
    this.scale = scales.find(({ name }) => name === color) ?? scales[0];
    ui.width.value = this.width.name;
    ui.color.replaceChildren(...scales.map((scale) => new Option(scale.name, scale.name, false, scale === this.scale)));
    ui.legend.replaceChildren(...legend(this.scale));
    const gone = this.width.note && `${this.width.note} The width “${this.width.event} (base)” shows it.`;
    ui.notes.textContent = [gone, ...profile.notes].join(" ").trim();
    while (this.focus.parent && this.focus.sums[this.width.column] === 0) this.focus = this.focus.parent;
    this.find();
    this.zoom(this.focus);
  }

  invert() {
    this.tree.invert();
    this.find();
    this.open(this.tree.root);
  }

  /** @param {Path} path */
  zoom(path) {
    this.focus = path;
    this.layOut();
    this.point(null);
  }

  /** Zooms, and scrolls past a long chain of callers to where the work is. @param {Path} path */
  open(path) {
    const { scroller } = this.ui;
    this.zoom(path);
    const fit = Math.floor(scroller.clientHeight / rowHeight);
    // An inverted tree has its work at the top.
    scroller.scrollTop = (this.tree.inverted ? path.depth - 1 : firstRowOfInterest(this.rows, fit)) * rowHeight;
    this.draw();
  }

  find() {
    const text = this.ui.search.value.trim();
    this.search = text ? new Search(this.tree, text) : null;
    this.tour = null;
    this.ui.matches.textContent = this.search?.summary(this.width) ?? "";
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

  /** @param {Path} path */
  swatch(path) {
    return paint(this.tree, this.scale, path);
  }

  draw() {
    const { above, canvas, scroller } = this.ui;
    const rowsAbove = Math.round(scroller.scrollTop / rowHeight);
    above.hidden = rowsAbove === 0;
    above.textContent = `↑ ${rowsAbove} more ${rowsAbove === 1 ? "row" : "rows"}`;
    draw(canvas, this.tree, this.rows, scroller.scrollTop, (path) => {
      const found = this.search?.wanted[path.frame];
      // A search takes the colour from all else, or a pale match would not stand out.
      const missed = this.search && !found;
      return {
        swatch: missed ? undefined : this.swatch(path),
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
    canvas.focus({ preventScroll: true });
    scroller.scrollTop = Math.min(y, Math.max(scroller.scrollTop, y + rowHeight - scroller.clientHeight));
    const { left, top } = scroller.getBoundingClientRect();
    this.point(box.path, { clientX: left + box.x, clientY: top + y - scroller.scrollTop + rowHeight / 2 });
  }

  /** @param {Path | null} path */
  boxOf(path) {
    return this.rows[path?.depth ?? -1]?.boxes.find((box) => box.path === path);
  }

  /** Visits the next match, from the widest down, and changes the view if it takes that to show it. */
  nextMatch() {
    if (!this.search) return;
    const tour = this.tour ?? { paths: this.search.paths(this.width.column), at: -1 };
    if (tour.paths.length === 0) return;
    tour.at = (tour.at + 1) % tour.paths.length;
    const path = tour.paths[tour.at];

    const width = [this.width, ...this.profile.widths].find(({ column }) => path.sums[column] > 0);
    if (width && width !== this.width) this.choose(width.name, this.scale.name);
    const leastPixels = 4, leastShare = 0.02;
    if ((this.boxOf(path)?.width ?? 0) < leastPixels) {
      const { column } = this.width;
      let focus = path;
      while (focus.parent && path.sums[column] >= leastShare * focus.parent.sums[column]) focus = focus.parent;
      this.zoom(focus);
    }
    this.tour = tour; // A new width has cleared it.
    this.ui.matches.textContent = `${this.search.summary(this.width)}; ${tour.at + 1} of ${tour.paths.length}`;
    this.visit(this.boxOf(path));
  }

  /** @param {string} key @returns {Box | undefined} */
  neighbour(key) {
    const { cursor } = this;
    // The cursor starts at the focus, or at the first row in view if that is further down.
    const first = Math.max(this.focus.depth, Math.ceil(this.ui.scroller.scrollTop / rowHeight));
    if (!cursor) return this.rows[first]?.boxes.toSorted((a, b) => b.width - a.width)[0];
    if (key === "ArrowUp") return this.boxOf(cursor.parent);
    if (key === "ArrowDown") {
      return this.rows[cursor.depth + 1]?.boxes.filter(({ path }) => path.parent === cursor).sort((a, b) => b.width - a.width)[0];
    }
    const boxes = this.rows[cursor.depth]?.boxes ?? [];
    return boxes[boxes.findIndex(({ path }) => path === cursor) + (key === "ArrowLeft" ? -1 : 1)];
  }

  /** Acts on a key, wherever the focus is. Only the search box keeps those that edit its text. @param {KeyboardEvent} event */
  key(event) {
    const { ui, cursor } = this;
    const target = event.composedPath()[0];
    /** @param {HTMLSelectElement} menu */
    const following = (menu) => menu.options[(menu.selectedIndex + 1) % menu.length].value;
    /** @param {Path} path */
    const zoom = (path) => {
      if (!cursor) return this.open(path);
      this.zoom(path);
      this.visit(this.boxOf(cursor));
    };
    const clear = () => {
      ui.search.value = "";
      this.point(null);
      this.find();
      ui.canvas.focus();
    };
    const move = () => this.visit(this.neighbour(event.key));

    /** @type {Record<string, (() => void) | undefined>} */
    const actions = target === ui.search ? { Enter: () => this.nextMatch(), Escape: clear, ArrowUp: move, ArrowDown: move } : {
      ArrowLeft: move, ArrowRight: move, ArrowUp: move, ArrowDown: move,
      Enter: cursor ? () => zoom(cursor) : undefined, // Without a frame to zoom to, it presses a button as usual.
      Backspace: () => zoom(this.focus.parent ?? this.focus),
      Escape: () => (this.focus.parent ? zoom(this.tree.root) : clear()),
      "/": () => (ui.search.focus(), ui.search.select()),
      n: () => this.nextMatch(),
      i: () => this.invert(),
      w: () => this.choose(following(ui.width), this.scale.name),
      c: () => this.choose(this.width.name, following(ui.color)),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    this.remember("pushState");
  }
}

/** With the attribute "alone", the graph has the page to itself. */
class FlameGraph extends HTMLElement {
  #root = this.attachShadow({ mode: "open" });
  /** @type {View | undefined} */
  view;

  connectedCallback() {
    this.#root.append(/** @type {HTMLTemplateElement} */ (document.getElementById("flame-graph")).content.cloneNode(true));
    const watcher = new IntersectionObserver(async (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      this.view = new View(this.#root, await unpack(this.textContent ?? ""), this.hasAttribute("alone"));
      this.toggleAttribute("drawn", true);
    }, { rootMargin: "200px" });
    watcher.observe(this);
  }
}

customElements.define("flame-graph", FlameGraph);

// A key goes to the graph that has the focus, or else to the one under the mouse or alone on the page.
addEventListener("keydown", (event) => {
  const graph = event.target instanceof FlameGraph ? event.target : document.querySelector("flame-graph:hover, flame-graph[alone]");
  if (graph instanceof FlameGraph) graph.view?.key(event);
});
