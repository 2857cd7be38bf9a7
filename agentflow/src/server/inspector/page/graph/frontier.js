// Which nodes to light, and how.

import { keyOf } from "./layout.js";

/** The key of a task's or a question's node, after those of the nodes that it runs in. */
function keysTo({ path, node }) {
  const names = [...path.map((segment) => segment.node), node];
  return names.map((_, index) => keyOf(...names.slice(0, index + 1)));
}

/** An error begins with the node at fault, and goes on likewise for each subgraph that it came from. */
function culprit(error) {
  const names = [...error.matchAll(/step \d+, node `([^`]+)`((?:, item .*?)?: subgraph ")?/g)];
  const last = names.findIndex(([, , goesOn]) => !goesOn);
  const path = names.slice(0, last + 1).map(([, node]) => ({ node }));
  return path.length > 0 ? keysTo({ node: path.pop().node, path }) : [];
}

/** The tasks in flight, as the thread's events tell of them. */
export class Tasks {
  #running = new Map();

  hear(name, task) {
    if (name !== "task") return this.#running.clear();
    const id = JSON.stringify([task.path, task.node, task.task]);
    if (["started", "retrying"].includes(task.phase)) this.#running.set(id, task);
    else this.#running.delete(id);
  }

  get running() {
    return [...this.#running.values()];
  }
}

/** The marks for a snapshot. `running` is `null` for any but the thread's latest. */
export function marksOf(snapshot, running) {
  const marks = new Map();
  const mark = (keys, kind) => keys.forEach((key) => marks.set(key, kind));
  const { change, next, tasks, status, questions, signals, wake_at, error } = snapshot;
  mark(change.work.map((part) => part.node).filter(Boolean), "ran");
  if (change.cause === "input") mark(["(start)"], "ran");
  mark(next, "next");
  if (!running) return marks;
  // With one node live there is no doubt which it is that runs or waits.
  if (next.length === 1 && status === "running") mark(next, "running");
  if (next.length === 1 && (signals.length > 0 || wake_at)) mark(next, "waiting");
  mark(questions.flatMap(keysTo), "waiting");
  mark(running.flatMap(keysTo), "running");
  const failed = tasks.filter((task) => task.status === "failed").map((task) => task.node);
  if (error) mark([...failed, ...culprit(error)], "failed");
  return marks;
}
