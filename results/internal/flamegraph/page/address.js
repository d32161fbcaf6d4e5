// @ts-check
// A view as the fragment of the page's address, so that it survives Back and reload, and can be linked.

/** @typedef {{width: string, color: string, inverted: boolean, search: string, zoom: string[]}} Choices */

/** Writes what differs from the first view. @param {Choices} choices @param {Choices} first */
function toFragment({ width, color, inverted, search, zoom }, first) {
  const fields = new URLSearchParams();
  if (width !== first.width) fields.set("width", width);
  if (color !== first.color) fields.set("color", color);
  if (inverted !== first.inverted) fields.set("inverted", String(inverted));
  if (search) fields.set("search", search);
  for (const name of zoom) fields.append("zoom", name);
  return fields.toString();
}

/** @param {string} fragment @param {Choices} first @returns {Choices} */
function fromFragment(fragment, first) {
  const fields = new URLSearchParams(fragment);
  return {
    width: fields.get("width") ?? first.width,
    color: fields.get("color") ?? first.color,
    inverted: fields.has("inverted") ? fields.get("inverted") === "true" : first.inverted,
    search: fields.get("search") ?? "",
    zoom: fields.getAll("zoom"),
  };
}
