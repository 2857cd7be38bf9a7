// A JSON value as a tree of text. Only what is open is built, so a large state costs little.

import { button, html } from "../dom.js";
import { clip, count } from "../format.js";
import { kindOf } from "../json.js";

const [ITEMS_AT_ONCE, LETTERS_AT_FIRST, SMALL] = [50, 1200, 12];

/** The rows of `items`, some at a time. */
export function some(items, row, from = 0) {
  const end = from + ITEMS_AT_ONCE;
  const rows = items.slice(from, end).map(row);
  if (end >= items.length) return rows;
  const label = `Show more (${(items.length - end).toLocaleString("en")} left)`;
  const more = button(label, () => more.replaceWith(...some(items, row, end)), "link");
  return [...rows, more];
}

function text(string) {
  if (string === "") return html("span.value.null", '""');
  const shown = html("span.value.string", clip(string, LETTERS_AT_FIRST));
  if (string.length > LETTERS_AT_FIRST) {
    const label = `Show all ${count(string.length, "character")}`;
    shown.append(
      " ",
      button(label, () => shown.replaceChildren(string), "link"),
    );
  }
  return shown;
}

function preview(value) {
  if (Array.isArray(value)) return count(value.length, "item");
  return `{ ${clip(Object.keys(value).slice(0, SMALL).join(", "), 48)} }`;
}

const isBranch = (value) =>
  ["list", "object"].includes(kindOf(value)) && Object.keys(value).length > 0;

const leaf = (value) =>
  typeof value === "string"
    ? text(value)
    : html(`span.value.${kindOf(value)}`, JSON.stringify(value));

const children = (value, depth) =>
  some(Object.entries(value), ([key, child]) => entry(key, child, depth));

/** A value under its name. Small values are open down to `depth` levels. */
export function entry(name, value, depth = 2) {
  const key = name !== null && html("span.key", name);
  if (!isBranch(value)) return html("div.entry", key, leaf(value));
  const body = html("div.nested");
  const build = () => body.hasChildNodes() || body.append(...children(value, depth - 1));
  const open = depth > 0 && Object.keys(value).length <= SMALL;
  if (open) build();
  const summary = html("summary", key, html("span.preview", preview(value)));
  return html("details", { open, ontoggle: build }, summary, body);
}

/** A value that has no name, such as a question's payload. */
export const tree = (value) => html("div.tree", isBranch(value) ? children(value, 2) : leaf(value));
