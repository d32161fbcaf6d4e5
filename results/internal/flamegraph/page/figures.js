// @ts-check
// Ratios, their colours and their words, by the same rules as the Go packages stacks and figure.

/** @param {Profile} profile @param {Pick<Scale, "kind" | "over" | "under">} ratio @param {number[]} sums */
function measure(profile, ratio, sums) {
  const over = sums[ratio.over], overPeriod = profile.columns[ratio.over].period;
  const under = sums[ratio.under], underPeriod = profile.columns[ratio.under].period;
  if (ratio.kind === "change") {
    const variance = Math.abs(over) * overPeriod + Math.abs(under) * underPeriod;
    return { value: (over - under) / Math.abs(under), sure: Math.abs(over - under) > profile.noiseSigmas * Math.sqrt(variance) };
  }
  const sure = Math.abs(over) / overPeriod + Math.abs(under) / underPeriod >= profile.minSamples;
  if (under === 0 && !sure) return { value: NaN, sure };
  return { value: ratio.kind === "proportion" ? Math.min(over / under, 1) : over / under, sure };
}

/** @param {Profile} profile @param {Scale} scale @param {Path} path @returns {Swatch | undefined} */
function paint(profile, scale, path) {
  if (!scale.kind) return scale.swatches.find(({ label }) => label === profile.binaries[path.frame]);
  const { value, sure } = measure(profile, scale, path.sums);
  return sure ? scale.swatches[scale.bounds.filter((bound) => value >= bound).length] : undefined;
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
  if (kind === "proportion") return percent(value);
  if (kind === "quotient") return Number.isFinite(value) ? value.toFixed(2) : "high";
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
  return [element("div", "steps", ...steps), rest, element("span", "meaning", scale.meaning)];
}

/** Every counter and ratio of a path. @param {Tree} tree @param {Path} path @param {Width} width @param {Scale} scale */
function tooltip(tree, path, width, scale) {
  const { profile } = tree;
  // In an inverted tree the first row is all own work, and the rest has none.
  const own = tree.inverted ? null : tree.own(path);
  const hasBase = profile.events.some(({ base }) => base >= 0);
  /** @param {string} text */
  const cell = (text) => element("td", "", text);
  /** @param {Parameters<typeof measure>[1]} ratio @param {number[]} sums */
  const ratioCell = (ratio, sums) => {
    const { value, sure } = measure(profile, ratio, sums);
    return element("td", sure ? "" : "doubt", formatRatio(ratio.kind, value) + (sure || Number.isNaN(value) ? "" : "?"));
  };

  const headings = ["", "total", "of all", ...(own ? ["self"] : []), ...(hasBase ? ["base", "change"] : [])];
  const events = profile.events.map(({ name, column, magnitude, base }) => {
    const row = element("tr", name === width.event ? "shown" : "", cell(name));
    row.append(cell(amount(path.sums[column], profile.columns[column])), cell(percent(path.sums[column] / tree.root.sums[magnitude])));
    if (own) row.append(cell(amount(own[column], profile.columns[column])));
    if (base >= 0) {
      row.append(cell(amount(path.sums[base], profile.columns[base])), ratioCell({ kind: "change", over: column, under: base }, path.sums));
    }
    return row;
  });
  const ratios = profile.scales.filter(({ kind, event }) => kind && !event).map((ratio) =>
    element("tr", ratio === scale ? "shown" : "", cell(ratio.name), ratioCell(ratio, path.sums), cell(""), ...(own ? [ratioCell(ratio, own)] : [])));

  const table = element("table", "", element("thead", "", element("tr", "", ...headings.map(cell))), element("tbody", "", ...events), element("tbody", "", ...ratios));
  const parts = [element("b", "", tree.name(path)), element("small", "", profile.binaries[path.frame] ?? ""), table];
  if (table.innerText.includes("?")) parts.push(element("small", "", "? marks too few samples to tell"));
  return parts;
}
