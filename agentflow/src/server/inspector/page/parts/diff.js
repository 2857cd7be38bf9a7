// What changed between two values, without what stayed.

import { html } from "../dom.js";
import { count } from "../format.js";
import { kindOf, same } from "../json.js";
import { entry, some } from "./value.js";

const removed = (name, value) => html("del", entry(name, value, 0));
const added = (name, value) => html("ins", entry(name, value));
const kept = (items) => items > 0 && html("div.kept", `${count(items, "item")} kept`);
const under = (name, rows) => html("div", html("span.key", name), html("div.nested", rows));

function listRows(before, after) {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && same(before[head], after[head])) head++;
  while (head + tail < shorter && same(before.at(-1 - tail), after.at(-1 - tail))) tail++;
  const middle = (list, row) =>
    some([...list.keys()].slice(head, list.length - tail), (index) => row(`${index}`, list[index]));
  return [kept(head), middle(before, removed), middle(after, added), kept(tail)];
}

function objectRows(before, after) {
  const [old, now] = [before, after].map((object) => new Map(Object.entries(object)));
  const keys = [...new Set([...old.keys(), ...now.keys()])];
  const changed = keys.filter((key) => !same(old.get(key), now.get(key)));
  return some(changed, (key) => {
    if (!old.has(key)) return added(key, now.get(key));
    return now.has(key) ? diff(key, old.get(key), now.get(key)) : removed(key, old.get(key));
  });
}

function rows(before, after) {
  if (before === undefined) return added(null, after);
  if (same(before, after)) return html("div.kept", "written, and the same as before");
  const kind = kindOf(before) === kindOf(after) && kindOf(after);
  if (kind === "list") return listRows(before, after);
  if (kind === "object") return objectRows(before, after);
  return [before !== "" && removed(null, before), added(null, after)];
}

/** `before` is `undefined` where it is not known. */
export const diff = (name, before, after) => under(name, rows(before, after));
