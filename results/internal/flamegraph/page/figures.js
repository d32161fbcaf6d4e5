// @ts-check
// Ratios, their colours and their words, by the same rules as scale.go and the Go packages calltree and figure.

/** A ratio of some sums, and whether enough samples stand behind it. @param {Profile} profile @param {Scale} scale @param {number[]} sums */
function ratioOf(profile, scale, sums) {
  const over = sums[scale.over], overPeriod = profile.columns[scale.over].period;
  const under = sums[scale.under], underPeriod = profile.columns[scale.under].period;
  if (scale.kind === "change") {
    const variance = Math.abs(over) * overPeriod + Math.abs(under) * underPeriod;
    const delta = over - under, { excess, tooMuch } = scale.loss;
    const least = Math.abs(delta) - (delta * excess < 0 ? Math.abs(excess) : 0);
    return { value: delta / Math.abs(under), sure: !tooMuch && least > profile.noiseSigmas * Math.sqrt(variance) };
  }
  const sure = Math.abs(over) / overPeriod + Math.abs(under) / underPeriod >= profile.minSamples;
  const unmeasured = sums[scale.unmeasured] ?? 0;
  if ((under === 0 && !sure) || unmeasured > profile.maxUnmeasured * under) return { value: NaN, sure: false };
  return { value: scale.kind === "proportion" ? Math.min(over / under, 1) : over / under, sure };
}

/** A path's ratio, and whether it is beyond doubt. @param {Tree} tree @param {Scale} scale @param {Path} path */
function measure(tree, scale, path) {
  const { profile } = tree;
  const { value, sure } = ratioOf(profile, scale, path.sums);
  if (scale.kind !== "change") return { value, sure };
  const status = profile.statuses[path.frame];
  if (status === "unmatched") return { value: NaN, sure: false };
  if (scale.supported) return { value, sure: scale.supported.includes(tree.key(path)) };
  const isNew = status === "new" && !scale.loss.tooMuch && path.sums[scale.over] >= profile.minSamples * profile.columns[scale.over].period;
  return { value, sure: sure || isNew };
}

/** @param {Tree} tree @param {Scale} scale @param {Path} path @returns {Swatch | undefined} */
function paint(tree, scale, path) {
  if (!scale.kind) return scale.swatches.find(({ label }) => label === tree.profile.binaries[path.frame]);
  const { value, sure } = measure(tree, scale, path);
  if (!sure) return undefined;
  if (scale.kind === "change") {
    const [newCode, goneCode] = scale.keys, status = tree.profile.statuses[path.frame];
    if (status === "new" || !Number.isFinite(value)) return newCode;
    if (status === "gone" || value === -1) return goneCode;
  }
  return scale.swatches[scale.bounds.filter((bound) => value >= bound).length];
}

/** @param {number} value @param {Column} column */
function amount(value, { steps }) {
  if (value === 0) return "0";
  const step = steps.findLast(({ size }) => Math.abs(value) >= size * 0.9995) ?? steps[0];
  return Number((value / step.size).toPrecision(3)) + step.suffix;
}

/** @param {number} share */
function percent(share) {
  return Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "";
}

/** @param {Scale["kind"]} kind @param {number} value */
function formatRatio(kind, value) {
  if (Number.isNaN(value)) return "-";
  if (kind === "proportion") return value > 0 && value < 0.01 ? `${(100 * value).toPrecision(2)}%` : percent(value);
  if (kind === "quotient" && !Number.isFinite(value)) return "high";
  if (kind === "quotient") return value !== 0 && Math.abs(value) < 0.1 ? value.toPrecision(2) : value.toFixed(2);
  if (!Number.isFinite(value)) return "new";
  return `${value < 0 ? "" : "+"}${(100 * value).toFixed(Math.abs(value) < 0.1 ? 1 : 0)}%`;
}

/** Strings among the children become text, never markup. @param {string} tag @param {string} className @param {(Node | string)[]} children */
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** @param {Scale} scale */
function legend(scale) {
  /** @param {HTMLElement} key @param {Swatch} swatch */
  const filled = (key, swatch) => (key.style.setProperty("--fill", swatch.fill), key);
  /** @param {Swatch} swatch */
  const key = (swatch) => filled(element("span", "key", swatch.label), swatch);
  const rest = element("span", "key", scale.rest);
  if (!scale.kind) return [...scale.swatches.map(key), rest];
  const steps = scale.swatches.map((swatch) => filled(element("span", "", element("i", "", swatch.label)), swatch));
  return [element("div", "steps", ...steps), ...scale.keys.map(key), rest, element("span", "meaning", scale.meaning)];
}

/** The objects that a path's events fell on most: those of the width's event, or else of memory-wait. @param {Tree} tree @param {Path} path @param {Width} width */
function dataOf({ profile }, path, width) {
  const event = [width.event, "memory-wait"]
    .map((wanted) => profile.events.find(({ name }) => name === wanted))
    .find((event) => event && Object.keys(event.objects).length > 0);
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const stack of event ? path.stacks : []) {
    for (const [name, value] of event?.objects[stack] ?? []) sums.set(name, (sums.get(name) ?? 0) + value);
  }
  return { event, objects: [...sums].sort((a, b) => b[1] - a[1]).slice(0, profile.shownObjects) };
}

/** Every counter and ratio of a path, and its data. @param {Tree} tree @param {Path} path @param {Width} width @param {Scale} scale */
function tooltip(tree, path, width, scale) {
  const { profile } = tree;
  // In an inverted tree the first row is all own work, and the rest has none.
  const own = tree.inverted ? null : tree.own(path);
  const hasBase = profile.events.some(({ base }) => base >= 0);
  /** What the question marks mean. @type {Set<string>} */
  const doubts = new Set();
  /** @param {string} text */
  const cell = (text) => element("td", "", text);
  /** @param {Scale} ratio @param {{value: number, sure: boolean}} measured */
  const ratioCell = (ratio, { value, sure }) => {
    const marked = !sure && !Number.isNaN(value);
    if (marked) doubts.add(ratio.rest);
    return element("td", sure ? "" : "doubt", formatRatio(ratio.kind, value) + (marked ? "?" : ""));
  };

  const headings = ["", "total", "of all", ...(own ? ["self"] : []), ...(hasBase ? ["base", "change"] : [])];
  const events = profile.events.map(({ name, column, whole, base }) => {
    const row = element("tr", name === width.event ? "shown" : "", cell(name));
    row.append(cell(amount(path.sums[column], profile.columns[column])), cell(percent(path.sums[column] / whole)));
    if (own) row.append(cell(amount(own[column], profile.columns[column])));
    const change = profile.scales.find(({ kind, over }) => kind === "change" && over === column);
    if (change) row.append(cell(amount(path.sums[base], profile.columns[base])), ratioCell(change, measure(tree, change, path)));
    return row;
  });
  const ratios = profile.scales.filter(({ kind, event }) => kind && !event).map((ratio) => {
    const row = element("tr", ratio === scale ? "shown" : "", cell(ratio.name), ratioCell(ratio, measure(tree, ratio, path)));
    if (own) row.append(cell(""), ratioCell(ratio, ratioOf(profile, ratio, own)));
    if (hasBase) row.append(cell(""), cell(""));
    return row;
  });
  const { event, objects } = dataOf(tree, path, width);
  const data = !event ? [] : objects.map(([name, sum]) => element("tr", "",
    element("td", "data", `${event.name} at `, element("code", "", name)), cell(amount(sum, profile.columns[event.column])), cell(percent(sum / event.whole)),
    ...headings.slice(3).map(() => cell(""))));

  const bodies = [events, ratios, data].filter((rows) => rows.length > 0).map((rows) => element("tbody", "", ...rows));
  const table = element("table", "", element("thead", "", element("tr", "", ...headings.map(cell))), ...bodies);
  const origin = { new: "not in the base", gone: "only in the base", unmatched: "no symbol to match it by", "": "" }[profile.statuses[path.frame] ?? ""];
  const former = profile.formerNames[path.frame];
  const about = [profile.binaries[path.frame], origin, former && `in place of ${former}`].filter(Boolean).join(", ");
  const parts = [element("b", "", tree.name(path)), element("small", "", about), table];
  if (doubts.size > 0) parts.push(element("small", "", `? marks: ${[...doubts].join(", or ")}`));
  return parts;
}
