// The open questions of all paused threads.

import * as api from "../api.js";
import { button, empty, html, problem, sync } from "../dom.js";
import { time } from "../format.js";
import { questionEntry } from "../parts/question.js";
import { link } from "../route.js";

const PAGE = 50;
/** Threads also pause for timers and signals, so a page may have no question. */
const MOST_PAGES = 5;
/** How long the list takes no click after it has changed. One was aimed at what was there before. */
const SETTLE_MILLIS = 700;

/** The paused threads after `after` that ask something or do not open, and where to go on. */
export async function findAskers(after) {
  const threads = [];
  let next = after;
  for (let pages = 0; pages < MOST_PAGES && next !== null && threads.length < PAGE; pages++) {
    const page = await api.threads({ status: "paused", questions: true, after: next, limit: PAGE });
    threads.push(...page.threads.filter((thread) => thread.error || thread.questions?.length > 0));
    next = page.next;
  }
  return { threads, next };
}

function entriesOf(thread) {
  const heading = () =>
    html(
      "header.asker",
      html("a.link.id", { href: link({ thread: thread.id }) }, thread.id),
      html("span.hint", thread.graph && `${thread.graph} · `, time(thread.since)),
    );
  const { id, error, questions = [] } = thread;
  return [
    [`thread ${id} ${thread.since}`, heading],
    error && [`error ${id}`, () => problem(error.message)],
    ...questions.map((question) => questionEntry(thread, question)),
  ];
}

export function inboxView(signal) {
  const [list, trouble] = [html("div.inbox"), html("div.notice")];
  // The `after` of each page that led here.
  const trail = [];
  function turn(move) {
    move();
    refresh().then(() => list.parentElement.scrollTo(0, 0));
  }
  async function load() {
    const { threads, next } = await findAskers(trail.at(-1));
    threads.sort((one, other) => Date.parse(one.since) - Date.parse(other.since));
    const hint =
      next === null
        ? "A node asks one with cx.interrupt."
        : "There are more paused threads to look at.";
    sync(trouble, []);
    const before = [...list.children];
    sync(list, [
      threads.length === 0 && [hint, () => empty("No open questions", hint)],
      ...threads.flatMap(entriesOf),
      trail.length > 0 && ["back", () => button("Previous page", () => turn(() => trail.pop()))],
      next !== null && [
        `next ${next}`,
        () => button("Next page", () => turn(() => trail.push(next))),
      ],
    ]);
    if (before.some((child, place) => child !== list.children[place]))
      list.animate({ pointerEvents: ["none", "none"] }, SETTLE_MILLIS);
  }
  const refresh = api.keepFresh(signal, load, ({ message }) =>
    sync(trouble, [[message, () => problem(message)]]),
  );
  const header = html(
    "header.top",
    html("h1", "Inbox"),
    html("span.hint", "Questions that wait for an answer"),
  );
  return { element: html("div.view", header, trouble, html("div.scroll", list)) };
}
