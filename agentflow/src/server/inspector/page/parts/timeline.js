// A thread's steps, newest first. It holds a window of them, which grows as the user scrolls.

import * as api from "../api.js";
import { attempt, button, html, markCurrent, sync } from "../dom.js";
import { author, duration, partsOf } from "../format.js";
import { go, link } from "../route.js";

/** How many newer steps to show above one that the user jumps to. */
const LEAD = 20;

function partRow(cause, { node, tasks, took_ms, fields }) {
  const hasRun = cause === "step";
  const name = html(hasRun ? "span.name" : "span.name.outside", author(cause, node));
  return html(
    "div.part",
    html("span.who", name, tasks > 1 && html("span.tasks", `×${tasks}`)),
    html("span.took", hasRun && duration(took_ms)),
    html("span.wrote", fields.join(", ") || "no change"),
    hasRun && html("span.bar", { "data-millis": took_ms }),
  );
}

export function timeline(thread) {
  const [list, foot] = [html("nav.steps", { "aria-label": "Steps", onkeydown }), html("div.foot")];
  const older = button("Older steps", () => attempt(older, foot, loadOlder), "link", {
    hidden: true,
  });
  const jump = html("input", {
    type: "number",
    min: 0,
    placeholder: "Go to step",
    "aria-label": "Go to step",
  });
  let [steps, hasOlder, revealed] = [[], false, null];

  function onkeydown(event) {
    const sibling = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling" }[
      event.key
    ];
    if (!sibling) return;
    event.preventDefault();
    event.target[sibling]?.focus();
    event.target[sibling]?.click();
  }

  function row(change) {
    const parts = partsOf(change).map((part) => partRow(change.cause, part));
    const attributes = { href: link({ thread, step: change.step }), "data-step": change.step };
    return html("a", attributes, html("span.number", change.step), html("div", parts));
  }

  function render() {
    sync(
      list,
      steps.map((change) => [`${change.step} ${change.at}`, () => row(change)]),
    );
    older.hidden = !hasOlder;
    const bars = [...list.querySelectorAll(".bar")];
    const longest = bars.reduce((most, bar) => Math.max(most, bar.dataset.millis), 0.001);
    for (const bar of bars) bar.style.setProperty("--share", bar.dataset.millis / longest);
  }

  async function loadOlder() {
    const last = steps.at(-1);
    const page = await api.timeline(thread, last.step - 1);
    if (steps.at(-1) !== last) return;
    [steps, hasOlder] = [[...steps, ...page.steps], page.next !== null];
    render();
  }

  /** Takes a page in. What the window had below it stays, up to the window's old length. */
  function take(page) {
    const below = steps.findIndex((change) => change.step === page.next);
    if (below < 0) {
      [steps, hasOlder] = [page.steps, page.next !== null];
      return;
    }
    const joined = [...page.steps, ...steps.slice(below)];
    hasOlder ||= joined.length > steps.length;
    steps = joined.slice(0, Math.max(steps.length, page.steps.length));
  }

  /** Gets `step` into the window, and the steps up to `latest` if they are near. */
  async function load(step, latest) {
    const isNear = latest - step < LEAD || latest - (steps[0]?.step ?? -Infinity) < LEAD;
    const has = (number) => steps.some((change) => change.step === number);
    if (isNear && steps[0]?.step !== latest) take(await api.timeline(thread, latest));
    if (!has(step) || !has(Math.min(step + 1, latest)))
      take(await api.timeline(thread, Math.min(step + LEAD, latest)));
  }

  function show(step, latest) {
    render();
    jump.max = latest;
    markCurrent(list, link({ thread, step }));
    const block = Math.abs(step - (revealed ?? Infinity)) < LEAD ? "nearest" : "center";
    if (revealed !== step)
      list.querySelector("[aria-current]")?.scrollIntoView({ block, container: "nearest" });
    revealed = step;
  }

  function onsubmit(event) {
    event.preventDefault();
    go({ thread, step: jump.value || undefined });
    jump.value = "";
  }

  new IntersectionObserver((seen) => seen.at(-1).isIntersecting && older.click()).observe(older);
  const header = html("header", html("h2", "Steps"), html("form", { onsubmit }, jump));
  return {
    element: html("section.timeline", header, html("div.scroll", list, older, foot)),
    load,
    show,
  };
}
