// The way to everything else: the inbox, the graphs, and the threads by status.

import * as api from "../api.js";
import { button, empty, fill, html, markCurrent, problem, sync } from "../dom.js";
import { time } from "../format.js";
import { startRun } from "../parts/actions.js";
import { here, link } from "../route.js";
import { findAskers } from "./inbox.js";

const STATUSES = ["running", "paused", "failed", "stopped", "done"];
const PAGE = 200;
const forever = new AbortController().signal;

/** Text that sorts just before every id that begins with `prefix`. */
function before(prefix) {
  const letters = [...prefix];
  if (letters.length === 0) return undefined;
  const lower = String.fromCodePoint(Math.max(0, letters.pop().codePointAt(0) - 1));
  return `${letters.join("")}${lower}\u{10ffff}`;
}

/** Ids that are made up differ at their end, so that is the part to keep in sight. */
const idLabel = (id) => html("span.id", html("span", id.slice(0, -8)), html("span", id.slice(-8)));

function row({ id, graph, status, since }) {
  const about = html("span.hint", [status, graph].filter(Boolean).join(" · "));
  return html(
    "a.thread",
    { href: link({ thread: id }), title: id, "data-status": status },
    idLabel(id),
    about,
    time(since),
  );
}

function threadList(onShown) {
  const [list, foot] = [html("nav.scroll", { "aria-label": "Threads" }), html("footer")];
  const search = html("input", {
    type: "search",
    placeholder: "Find by the start of an id",
    "aria-label": "Find a thread",
  });
  const chips = html("div.chips", { role: "radiogroup", "aria-label": "Status" });
  for (const status of ["all", ...STATUSES]) {
    const radio = html("input", {
      type: "radio",
      name: "status",
      value: status,
      checked: status === "all",
    });
    chips.append(html("label", { "data-status": status }, radio, status));
  }
  // The `after` of each page that led here.
  let trail = [];

  function turnTo(newTrail) {
    trail = newTrail;
    list.scrollTo(0, 0);
    refresh();
  }

  function pager(next) {
    const turner = (label, to, disabled) => button(label, () => turnTo(to), "link", { disabled });
    const back = turner("Previous", trail.slice(0, -1), trail.length === 0);
    return html(
      "div",
      back,
      html("span.hint", "in order of id"),
      turner("Next", [...trail, next], next === null),
    );
  }

  async function load() {
    const [status, prefix] = [chips.querySelector(":checked").value, search.value.trim()];
    const after = trail.at(-1) ?? before(prefix);
    const page = await api.threads({
      status: status === "all" ? undefined : status,
      after,
      limit: PAGE,
    });
    const threads = page.threads.filter((thread) => thread.id.startsWith(prefix));
    const next = page.next?.startsWith(prefix) ? page.next : null;
    // A checkpointer lists by id, so only a list that is all here can be put in another order.
    const isWhole = next === null && trail.length === 0;
    if (isWhole) threads.sort((one, other) => Date.parse(other.since) - Date.parse(one.since));
    sync(list, [
      threads.length === 0 && ["none", () => empty("No threads")],
      ...threads.map((it) => [JSON.stringify([it.id, it.status, it.since]), () => row(it)]),
    ]);
    sync(foot, [!isWhole && [JSON.stringify([trail, next]), () => pager(next)]]);
    onShown();
  }

  const refresh = api.keepFresh(forever, load, ({ message }) =>
    sync(foot, [[message, () => problem(message)]]),
  );
  const filters = html("div.filters", { oninput: () => turnTo([]) }, search, chips);
  return [html("h2.rubric", "Threads"), filters, list, foot];
}

function inboxLink() {
  const open = html("span.count");
  async function load() {
    const { threads, next } = await findAskers();
    const questions = threads.flatMap((thread) => thread.questions ?? []).length;
    fill(open, questions > 0 && `${questions}${next === null ? "" : "+"}`);
  }
  api.keepFresh(forever, load, () => fill(open));
  return html("a", { href: link({ inbox: "" }) }, "Inbox", open);
}

export function sidebar(element, graphs) {
  let current = null;
  function moveTo(address) {
    current = address;
    markCurrent(element, current);
  }
  const icon = html("img", { src: new URL("../icon.svg", import.meta.url), alt: "" });
  const start = button("New run", () => startRun(graphs, here().graph), "plain", {
    disabled: graphs.size === 0,
  });
  const graphLinks = [...graphs.keys()].map((graph) => html("a", { href: link({ graph }) }, graph));
  fill(
    element,
    html("header", icon, html("strong", "agentflow"), start),
    html("nav.places", inboxLink(), html("h2.rubric", "Graphs"), graphLinks),
    threadList(() => moveTo(current)),
  );
  return { moveTo };
}
