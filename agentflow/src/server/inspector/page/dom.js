// Every element of the page is made here. A string only ever becomes a text node.

const isShown = (part) => part !== false && part !== null && part !== undefined;

function build(create, selector, parts) {
  const [tag, ...classes] = selector.split(".");
  const element = create(tag);
  if (classes.length > 0) element.classList.add(...classes);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, parts);
}

/** Makes an element: `html("a.row", { href, onclick }, "text", child)`. Attributes are optional. */
export const html = (selector, ...parts) =>
  build((tag) => document.createElement(tag), selector, parts);

export const svg = (selector, ...parts) =>
  build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), selector, parts);

/** Replaces an element's children. Lists are flattened, and `false` and `null` are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

const madeFor = new WeakMap();

/**
 * Shows `entries`, each `[key, make]`. A child whose key was there before is left alone, so a
 * refresh keeps focus, selection and half-typed text.
 */
export function sync(parent, entries) {
  const old = madeFor.get(parent) ?? new Map();
  const made = new Map(entries.filter(isShown).map(([key, make]) => [key, old.get(key) ?? make()]));
  madeFor.set(parent, made);
  const kept = new Set(made.values());
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of kept) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

export const button = (label, onclick, kind = "plain", attributes = {}) =>
  html(`button.${kind}`, { type: "button", onclick, ...attributes }, label);

export const problem = (message) => html("p.problem", { role: "alert" }, message);

export const empty = (title, hint) => html("div.empty", html("strong", title), hint);

export const badge = (status) => html("span.badge", { "data-status": status }, status);

/** Marks the link to `href`, and no other, as the place where the user is. */
export function markCurrent(parent, href) {
  for (const link of parent.querySelectorAll("a")) {
    link.ariaCurrent = link.getAttribute("href") === href ? "true" : null;
  }
}

/** Runs `work` with `controls` switched off, and shows its error in `outlet`. */
export async function attempt(controls, outlet, work) {
  const focused = document.activeElement;
  controls.disabled = true;
  fill(outlet);
  try {
    await work();
  } catch (error) {
    fill(outlet, problem(error.message));
  } finally {
    controls.disabled = false;
    if (controls.contains(focused)) focused.focus();
  }
}
