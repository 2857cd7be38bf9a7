// One step of a thread: what each node changed in it, and the state after it.

import { button, html, sync } from "../dom.js";
import { author, count, duration, partsOf, time } from "../format.js";
import { same } from "../json.js";
import { forkFrom } from "../parts/actions.js";
import { diff } from "../parts/diff.js";
import { entry } from "../parts/value.js";
import { link } from "../route.js";

const section = (title, note, rows) =>
  html(
    "section.change",
    html("header", html("h4", title), html("span.hint", note)),
    html("div.tree", rows),
  );

function changes({ change, state }, before) {
  const parts = partsOf(change);
  const row = (field) => diff(field, before?.[field], state[field]);
  const writers = (field) => parts.filter((part) => part.fields.includes(field));
  const fields = Object.keys(state);
  // A step is stored folded, so a field with several writers has one change for them all.
  const shared = fields.filter((field) => writers(field).length > 1);
  const sections = parts.map((part) => {
    const own = fields.filter((field) => part.fields.includes(field) && !shared.includes(field));
    const common = shared.filter((field) => part.fields.includes(field));
    const tasks = part.tasks > 1 ? `${count(part.tasks, "task")}, the slowest ` : "";
    const rows = [
      own.map(row),
      common.length > 0 && html("div.kept", `${common.join(", ")}: see below`),
    ];
    return section(
      author(change.cause, part.node),
      change.cause === "step" && tasks + duration(part.took_ms),
      rows,
    );
  });
  const together = shared.map((field) =>
    section(
      writers(field)
        .map((part) => part.node)
        .join(" + "),
      "folded together",
      row(field),
    ),
  );
  const unwritten = fields.filter(
    (it) => before && writers(it).length === 0 && !same(before[it], state[it]),
  );
  return [
    sections,
    together,
    unwritten.length > 0 && section("also changed", null, unwritten.map(row)),
  ];
}

function heading(thread, { step, change, next }, isLatest) {
  const after = next.length > 0 ? `then ${next.join(", ")}` : "nothing runs next";
  return html(
    "header.step",
    html("div", html("h2", `Step ${step}`), html("p.hint", time(change.at), ` · ${after}`)),
    !isLatest && html("a.link", { href: link({ thread }) }, "Latest"),
    button("Fork from here", () => forkFrom(thread, step)),
  );
}

export function stepView(thread) {
  const [top, state, about] = [html("div"), html("div.tree"), html("div.tree")];
  const metadata = html("section", html("h3.rubric", "Metadata"), about);
  const stateSection = html(
    "section",
    { "aria-label": "State" },
    html("h3.rubric", "State"),
    state,
  );
  const entries = (object) =>
    Object.entries(object).map(([name, value]) => [
      JSON.stringify([name, value]),
      () => entry(name, value),
    ]);

  /** `before` is the state of the step before, if the thread has that. */
  function show(row, snapshot, before, isLatest) {
    const id = `${snapshot.step} ${snapshot.change.at}`;
    const changed = () =>
      html(
        "section",
        { "aria-label": "Changes" },
        html("h3.rubric", "Changes"),
        changes(snapshot, before),
      );
    sync(top, [
      [`${id} ${isLatest}`, () => heading(thread, snapshot, isLatest)],
      [id, changed],
    ]);
    sync(state, entries(snapshot.state));
    sync(about, entries(row.metadata));
    metadata.hidden = Object.keys(row.metadata).length === 0;
  }

  return { element: html("div", top, stateSection, metadata), show };
}
