// The JavaScript client, unmodified.

import { Client } from "@langchain/langgraph-sdk";
import { useStream } from "@langchain/langgraph-sdk/react";
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { createElement } from "react";
import renderer from "react-test-renderer";

const TOKEN = "a-token-for-tests";
const input = { topic: "tides" };

async function start(t, pace = 0) {
  const folder = await mkdtemp(join(tmpdir(), "serve-"));
  const options = ["--port", "0", "--db", join(folder, "runs.db"), "--pace", String(pace)];
  const env = { ...process.env, AGENTFLOW_TOKEN: TOKEN };
  const server = spawn(process.env.SERVE, options, { env, stdio: ["ignore", "pipe", "inherit"] });
  t.after(async () => {
    server.kill("SIGKILL");
    await once(server, "exit");
    await rm(folder, { recursive: true });
  });
  const [line] = await once(createInterface(server.stdout), "line");
  return new Client({ apiUrl: line.split(" ").at(-1), apiKey: TOKEN });
}

async function all(stream) {
  const parts = [];
  for await (const part of stream) parts.push(part);
  return parts;
}

test("stream, question, answer, history and fork", async (t) => {
  const { threads, runs } = await start(t);
  const { thread_id: thread } = await threads.create({ metadata: { user: "ada" } });
  const streamMode = ["values", "updates", "custom", "messages-tuple"];
  const parts = await all(runs.stream(thread, "demo", { input, streamMode }));
  const nodes = parts.filter((it) => it.event === "updates").flatMap((it) => Object.keys(it.data));
  assert.deepEqual(nodes, ["plan", "research", "research", "research", "write", "__interrupt__"]);
  const [question] = parts.at(-1).data.__interrupt__;
  assert.match(question.value, /Publish this\?/);
  assert.deepEqual((await threads.getState(thread)).tasks[0].interrupts, [question]);
  assert.equal((await threads.search({ metadata: { user: "ada" } }))[0].status, "interrupted");

  const copy = await threads.copy(thread);
  const done = await runs.wait(thread, "demo", { command: { resume: true } });
  assert.equal(done.published, done.draft);
  assert.equal((await threads.getState(copy.thread_id)).values.published, null);

  const history = await threads.getHistory(thread);
  assert.deepEqual(history.flatMap((it) => it.next), ["publish", "review", "write", "research", "plan"]);
  const { checkpoint } = history[2];
  assert.deepEqual(await threads.getState(thread, checkpoint), history[2]);
  const fork = await threads.updateState(thread, { values: { draft: "Shorter." }, checkpoint });
  const asked = await runs.wait(thread, "demo", { checkpointId: fork.configurable.checkpoint_id });
  assert.equal(asked.__interrupt__[0].value, "Publish this? Shorter.");
  assert.equal((await runs.wait(thread, "demo", { command: { resume: false } })).published, null);
});

test("a background run is joined and cancelled", async (t) => {
  const { threads, runs } = await start(t, 600_000);
  const { thread_id: thread } = await threads.create();
  const { run_id: run } = await runs.create(thread, "demo", { input, streamMode: ["custom"] });
  for await (const part of runs.joinStream(thread, run, { streamMode: ["custom"] })) {
    if (part.event === "custom") break;
  }
  await assert.rejects(runs.create(thread, "demo", { input }), { status: 409 });
  await runs.cancel(thread, run);
  assert.equal((await runs.get(thread, run)).status, "interrupted");
  assert.deepEqual((await runs.join(thread, run)).notes, []);
});

test("the store, the drawing and a refusal", async (t) => {
  const { store, assistants, runs } = await start(t);
  await store.putItem(["users", "ada"], "tone", { style: "brief" });
  assert.deepEqual((await store.getItem(["users", "ada"], "tone")).value, { style: "brief" });
  assert.equal((await store.searchItems(["users"])).items.length, 1);
  assert.deepEqual((await store.listNamespaces()).namespaces, [["users", "ada"]]);
  await store.deleteItem(["users", "ada"], "tone");
  assert.equal(await store.getItem(["users", "ada"], "tone"), null);
  assert.equal((await assistants.getGraph("demo")).nodes.length, 7);
  await assert.rejects(runs.wait(null, "demo", { input: { topic: 7 } }), /`topic`/);
});

test("the React hook shows the question, answers it and branches", async (t) => {
  const client = await start(t);
  const renders = new EventTarget();
  let stream;
  function Page() {
    stream = useStream({ client, assistantId: "demo", fetchStateHistory: true });
    renders.dispatchEvent(new Event("render"));
    return null;
  }
  async function until(holds) {
    while (!stream || stream.isLoading || !holds()) {
      assert.ifError(stream?.error);
      await once(renders, "render");
    }
  }
  const page = renderer.create(createElement(Page));
  await until(() => true);
  await stream.submit(input);
  await until(() => stream.interrupt?.value);
  assert.match(stream.interrupt.value, /Publish this\?/);
  await stream.submit(null, { command: { resume: true } });
  await until(() => stream.values.published);
  const { checkpoint } = stream.history.find((it) => it.next[0] === "write");
  await stream.submit(null, { checkpoint });
  await until(() => stream.interrupt?.value);
  assert.equal(stream.values.published, null);
  page.unmount();
});
