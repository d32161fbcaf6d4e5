// @ts-check
// Where each frame goes, and how it is drawn.

const rowHeight = 20;
const narrowest = 0.5;

/**
 * @typedef {{path: Path, x: number, width: number}} Box
 * @typedef {{boxes: Box[], slivers: {x: number, width: number}[]}} Row
 *   Slivers stand for callees too narrow to see, lest they pass for their caller's own work.
 */

/**
 * Places the paths below focus that are wide enough to see, under a full-width box for each of its callers.
 * @param {Tree} tree @param {Path} focus @param {number} column @param {number} span @returns {Row[]}
 */
function layOut(tree, focus, column, span) {
  if (focus.sums[column] === 0) return [];
  /** @type {Row[]} */
  const rows = [];
  for (let /** @type {Path | null} */ path = focus; path; path = path.parent) {
    rows.push({ boxes: [{ path, x: 0, width: span }], slivers: [] });
  }
  rows.reverse();
  for (;;) {
    /** @type {Row} */
    const row = { boxes: [], slivers: [] };
    for (const parent of rows[rows.length - 1].boxes) {
      let x = parent.x, slivers = 0;
      for (const path of tree.children(parent.path)) {
        const width = (span * path.sums[column]) / focus.sums[column];
        if (width < narrowest) {
          slivers += width;
        } else {
          row.boxes.push({ path, x, width });
          x += width;
        }
      }
      if (slivers >= 1) row.slivers.push({ x, width: slivers });
    }
    if (row.boxes.length + row.slivers.length === 0) return rows;
    rows.push(row);
  }
}

/**
 * The row to start at, if only some fit. It skips as much of the chain of callers at the top as it takes to show
 * the work. It goes past the end of that chain only if most of the work would otherwise be out of view.
 * @param {Row[]} rows @param {number} fit
 */
function firstRowOfInterest(rows, fit) {
  const spare = 2; // rows, so that what matters is not at the very edge
  const covered = rows.map(({ boxes, slivers }) => [...boxes, ...slivers].reduce((sum, { width }) => sum + width, 0));
  // The own work in view, for each first row. What is in a row and not in the next is own work.
  const held = covered.map((width, first) => width - (covered[first + fit] ?? 0));
  const most = held.reduce((a, b) => Math.max(a, b), 0);
  const enough = held.findIndex((width) => width >= 0.98 * most);
  if (enough <= 0) return 0;
  const chain = rows.findLastIndex(({ boxes }) => boxes.some(({ width }) => width >= 0.9 * covered[0]));
  const first = Math.max(Math.min(enough + spare, chain - spare), 0);
  return held[first] >= most / 2 ? first : enough + spare;
}

/**
 * Draws the rows that are in view: a deep graph is taller than any canvas can be.
 * @param {HTMLCanvasElement} canvas @param {Tree} tree @param {Row[]} rows @param {number} scrolled
 * @param {(path: Path) => {swatch?: Swatch, opacity: number, outline: number}} style
 */
function draw(canvas, tree, rows, scrolled, style) {
  const { clientWidth, clientHeight } = canvas;
  canvas.width = Math.round(clientWidth * devicePixelRatio);
  canvas.height = Math.round(clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const { font, color, borderColor } = getComputedStyle(canvas);
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font, textBaseline: "middle" });
  const letter = context.measureText("m").width;
  const height = rowHeight - 1;

  const first = Math.floor(scrolled / rowHeight);
  rows.slice(first, Math.ceil((scrolled + clientHeight) / rowHeight)).forEach(({ boxes, slivers }, i) => {
    const y = (first + i) * rowHeight - scrolled;
    Object.assign(context, { globalAlpha: 0.08, fillStyle: color });
    for (const { x, width } of slivers) context.fillRect(x, y, width, height);

    for (const box of boxes) {
      const { swatch = { fill: borderColor, ink: color }, opacity, outline } = style(box.path);
      const x = Math.round(box.x);
      const width = Math.max(Math.round(box.x + box.width) - x - 1, 1);
      context.globalAlpha = opacity;
      context.fillStyle = swatch.fill;
      context.beginPath();
      context.roundRect(x, y, width, height, width > 6 ? 2 : 0);
      context.fill();

      const room = Math.floor((width - 8) / letter);
      if (room >= 3) {
        const name = tree.profile.labels[box.path.frame] ?? tree.name(box.path);
        // A faded fill takes after the page, and so must its text.
        context.fillStyle = opacity < 1 ? color : swatch.ink;
        context.globalAlpha = opacity < 1 ? 0.7 : 1;
        context.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, y + rowHeight / 2, width - 8);
      }
      if (outline) {
        Object.assign(context, { globalAlpha: 1, lineWidth: outline, strokeStyle: color });
        context.strokeRect(x + outline / 2, y + outline / 2, Math.max(width - outline, 0), height - outline);
      }
    }
  });
}
