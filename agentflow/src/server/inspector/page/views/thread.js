// A thread: its graph, its steps, what it waits for, and one step in full.

import * as api from "../api.js";
import { attempt, badge, button, empty, fill, html, problem, sync } from "../dom.js";
import { time } from "../format.js";
import { drawing } from "../graph/drawing.js";
import { Tasks, marksOf } from "../graph/frontier.js";
import { editState, startRun } from "../parts/actions.js";
import { questionEntry, signalEntry } from "../parts/question.js";
import { timeline } from "../parts/timeline.js";
import { go } from "../route.js";
import { stepView } from "./step.js";

const notice = (status, title, ...body) =>
  html("article.card", { "data-status": status }, html("header", html("h3", title)), body);

/** Entries for what needs someone's attention. */
function attention({ thread, snapshot }, retries) {
  const { step, status, error, questions, signals, wake_at, next, change } = snapshot;
  const isIdle = ["paused", "stopped"].includes(status) && !waits(snapshot);
  const failure = () => notice("failed", `Step ${step + 1} failed`, html("pre", error));
  const halt = () =>
    notice(status, `${status === "paused" ? "Paused" : "Stopped"} before ${next.join(", ")}`);
  const edited = () =>
    notice(
      "stopped",
      "The state was edited after this was asked",
      html(
        "p.hint",
        "A node asks again if what it shows has changed. A subgraph goes on with its own state, and does not see the edit.",
      ),
    );
  const retry = ({ node, error }) => [
    `${node} ${error}`,
    () => notice("running", `${node} is being retried`, html("pre", error)),
  ];
  return [
    error !== null && [`${step} ${error}`, failure],
    isIdle && [`${status} ${next}`, halt],
    wake_at && [wake_at, () => notice("paused", ["Wakes ", time(wake_at)])],
    ...retries.map(retry),
    questions.length > 0 && change.cause === "update" && ["edited", edited],
    ...questions.map((question) => questionEntry(thread, question)),
    ...signals.map((key) => signalEntry(thread, key)),
  ];
}

const waits = ({ questions, signals, wake_at }) =>
  questions.length + signals.length > 0 || wake_at !== null;

function controls({ thread: { id, graph }, snapshot, run }, graphs, act) {
  const status = snapshot?.status;
  if (status === "running")
    return (
      run &&
      button(
        "Cancel run",
        act(() => api.cancel(id, run.run_id)),
      )
    );
  const newRun = () =>
    startRun(
      graphs,
      graph,
      graph === null ? undefined : id,
      graph === null ? undefined : snapshot?.state,
    );
  if (!snapshot) return button("Start a run", newRun, "primary");
  const resume = (request) => act(() => api.run(id, graph, request));
  const canResume = status !== "done" && !(status === "paused" && waits(snapshot));
  return [
    button("Edit state", () => editState(id, graphs.get(graph), snapshot)),
    status !== "paused" &&
      button("Run again", newRun, "plain", { title: "With new input, from the start" }),
    canResume && button("One step", resume({ interrupt_before: "*" })),
    canResume && button("Resume", resume({}), "primary"),
  ];
}

/** Reads snapshots of past steps. They never change, so the last few are kept. */
function pastOf(id) {
  const kept = new Map();
  function keep(snapshot) {
    kept.delete(snapshot.step);
    kept.set(snapshot.step, snapshot);
    if (kept.size > 4) kept.delete(kept.keys().next().value);
    return snapshot;
  }
  const at = async (step) => keep(kept.get(step) ?? (await api.open(id, step)).snapshot);
  // A fork, or a thread that was pruned, has no step before its first.
  const stateBefore = (step) =>
    at(step - 1).then(
      (snapshot) => snapshot.state,
      (error) => (error.status === 404 ? undefined : Promise.reject(error)),
    );
  return { at, stateBefore: (step) => (step > 0 ? stateBefore(step) : undefined) };
}

const follows = (now, old) =>
  now?.step > old.step || (now?.step === old.step && now.change.at === old.change.at);

export function threadView(id, chosen, graphs, signal) {
  const [facts, buttons, refusal] = [
    html("div.facts"),
    html("fieldset.buttons"),
    html("div.notice"),
  ];
  const [trouble, cards, body] = [html("div.notice"), html("div.cards"), html("div.body")];
  const [steps, detail, past, tasks] = [timeline(id), stepView(id), pastOf(id), new Tasks()];
  let [opened, shown, picture, wasDeleted] = [null, null, null, false];

  const act = (work) => () =>
    attempt(buttons, refusal, () => work().then(() => go({ thread: id })));
  const isLatest = () => shown.step === opened.snapshot.step;
  const light = () => shown && picture.light(marksOf(shown, isLatest() ? tasks.running : null));

  function showHeader() {
    const { thread, snapshot, run } = opened;
    const status = snapshot?.status ?? "new";
    const about = () => html("span.hint", thread.graph && `${thread.graph} · `, time(thread.since));
    sync(facts, [
      [status, () => badge(status)],
      [`${thread.graph} ${thread.since}`, about],
    ]);
    const key = JSON.stringify([status, snapshot?.step, run?.run_id, snapshot && waits(snapshot)]);
    sync(buttons, [
      [
        status === "running" ? `cancel ${run?.run_id}` : key,
        () => html("div", controls(opened, graphs, act)),
      ],
    ]);
  }

  function panes(graph) {
    picture = drawing(graph.topology);
    return html(
      "div.panes",
      picture.element,
      steps.element,
      html("section.detail", cards, detail.element),
    );
  }

  async function load() {
    const old = opened?.snapshot;
    opened = await api.open(id).catch((error) => {
      wasDeleted ||= error.status === 404 && Boolean(old);
      throw error;
    });
    // All that this view has kept is of another thread with the same id.
    if (wasDeleted || (old && !follows(opened.snapshot, old))) return location.reload();
    const { thread, snapshot: latest } = opened;
    showHeader();
    if (!latest) return sync(body, [["new", () => empty("This thread has no step yet")]]);
    const graph = graphs.get(thread.graph);
    if (!graph) throw new Error(`The server has a new graph, ${thread.graph}. Reload this page.`);
    const step = chosen ?? latest.step;
    const [snapshot, before] = await Promise.all([
      step === latest.step ? latest : past.at(step),
      past.stateBefore(step),
      steps.load(step, latest.step),
    ]);
    shown = snapshot;
    sync(body, [[`graph ${graph.name}`, () => panes(graph)]]);
    sync(
      cards,
      attention(
        opened,
        tasks.running.filter((task) => task.phase === "retrying"),
      ),
    );
    detail.show(
      thread,
      snapshot,
      before ?? (step === 0 ? graph.default_state : undefined),
      isLatest(),
    );
    light();
    steps.show(step, latest.step);
  }

  const refresh = api.keepFresh(
    signal,
    () => load().then(() => fill(trouble)),
    (error) => sync(trouble, [[error.message, () => problem(error.message)]]),
  );
  let frame = null;
  api.follow(id, signal, (name, data) => {
    tasks.hear(name, data);
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(light);
    refresh();
  });

  function moveTo(step) {
    chosen = step;
    refresh();
  }

  const header = html("header.top", html("h1.id", { title: id }, id), facts, buttons);
  return { element: html("div.view", header, trouble, refusal, body), moveTo };
}
