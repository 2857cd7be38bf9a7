// Editors for values: text is typed as it is, and all else as JSON.

import { button, html } from "../dom.js";
import { parseTyped } from "../json.js";

/** Gives `element`, `read()` and `isTouched()`. Text can be switched to JSON, say for an enum. */
export function editor(name, { value, isText, note }) {
  let isTouched = false;
  const box = html("textarea", { rows: 1, spellcheck: "false", "aria-label": name });
  box.value = isText ? value : (JSON.stringify(value, null, 2) ?? "");
  box.addEventListener("input", () => {
    isTouched = true;
    element.classList.add("touched");
  });
  const jsonLabel = html("span.hint", "JSON");
  function switchToJson({ target }) {
    [isText, box.value] = [false, JSON.stringify(box.value)];
    target.replaceWith(jsonLabel);
    box.focus();
  }
  const mode = isText ? button("edit as JSON", switchToJson, "link", { tabindex: -1 }) : jsonLabel;
  const element = html("div.editor", html("span.key", name), html("span.hint", note), box, mode);
  const read = () => (isText ? box.value : parseTyped(`\`${name}\``, box.value));
  return { element, read, isTouched: () => isTouched };
}

/**
 * An editor for each field of a graph's state. `read()` gives the update of those that were touched.
 * They replace the values of `state`, or else are a run's input on top of it.
 */
export function updateEditor({ fields, default_state }, state, { replaces }) {
  const editors = fields.map(({ name, has_reducer, per_run }) => {
    const showsState = state && (replaces || !(has_reducer || per_run));
    const value = (showsState ? state : default_state)?.[name];
    // A text box would drop a carriage return.
    const isText =
      typeof value === "string" &&
      typeof default_state?.[name] === "string" &&
      !value.includes("\r");
    const note = has_reducer && !replaces && "goes through its reducer";
    const slot = has_reducer && replaces ? `replace_${name}` : name;
    return { slot, ...editor(name, { value, isText, note }) };
  });
  const touched = () => editors.filter((it) => it.isTouched());
  return {
    element: html(
      "div.editors",
      editors.map((it) => it.element),
    ),
    read: () => Object.fromEntries(touched().map((it) => [it.slot, it.read()])),
  };
}
