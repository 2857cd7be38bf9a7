"""The Python client, unmodified."""

import asyncio

from langgraph_sdk import errors, get_client, get_sync_client

from serve import TOKEN, ServeCase

NOTES = ["The history of tides.", "The uses of tides.", "The open problems of tides."]


class Client(ServeCase):
    def test_stream_question_answer_history_and_fork(self):
        self.start()
        threads, runs = self.client.threads, self.client.runs
        thread = threads.create(metadata={"user": "ada"})["thread_id"]
        modes = ["values", "updates", "custom"]
        parts = list(runs.stream(thread, "demo", input={"topic": "tides"}, stream_mode=modes))
        nodes = [name for part in parts if part.event == "updates" for name in part.data]
        self.assertEqual(nodes, ["plan", *["research"] * 3, "write", "__interrupt__"])
        self.assertEqual(sum(part.event == "custom" for part in parts), 3)
        [question] = parts[-1].data["__interrupt__"]
        self.assertIn("Publish this?", question["value"])
        self.assertEqual(threads.get_state(thread)["interrupts"], [question])
        [found] = threads.search(status="interrupted", metadata={"user": "ada"})
        self.assertEqual(found["values"]["notes"], NOTES)

        copy = threads.copy(thread)["thread_id"]
        done = runs.wait(thread, "demo", command={"resume": True})
        self.assertEqual(done["published"], " ".join(NOTES))
        self.assertIn("__interrupt__", runs.wait(copy, "demo"))
        self.assertIsNone(runs.wait(copy, "demo", command={"resume": False})["published"])

        history = threads.get_history(thread)
        nexts = [[], ["publish"], ["review"], ["write"], ["research"], ["plan"]]
        self.assertEqual([state["next"] for state in history], nexts)
        older = threads.get_history(thread, before=history[2]["checkpoint"], limit=2)
        self.assertEqual(older, history[3:5])
        fork = threads.update_state(thread, {"draft": "Shorter."}, checkpoint=history[2]["checkpoint"])
        asked = runs.wait(thread, "demo", checkpoint=fork["checkpoint"])["__interrupt__"][0]
        self.assertEqual(asked["value"], "Publish this? Shorter.")
        done = runs.wait(thread, "demo", command={"resume": {asked["id"]: True}})
        self.assertEqual(done["published"], "Shorter.")

        threads.delete(copy)
        self.assertRaises(errors.NotFoundError, threads.get, copy)

    def test_cancel(self):
        self.start(pace=600_000)
        thread, run, parts = self.researching()
        with self.assertRaises(errors.ConflictError):
            self.client.runs.create(thread, "demo", input={"topic": "again"})
        self.client.runs.cancel(thread, run, wait=True)
        self.assertNotIn("error", [part.event for part in parts])
        self.assertEqual(self.client.runs.get(thread, run)["status"], "interrupted")
        self.assertEqual(self.client.threads.get_state(thread)["next"], ["research"])

    def test_a_background_run_with_the_async_client(self):
        async def drive():
            async with get_client(url=self.url, api_key=TOKEN) as client:
                thread = (await client.threads.create(graph_id="demo"))["thread_id"]
                run = (await client.runs.create(thread, "demo", input={"topic": "tides"}))["run_id"]
                parts = [part async for part in client.runs.join_stream(thread, run)]
                self.assertEqual(await client.runs.join(thread, run), parts[-1].data)
                self.assertEqual(parts[-1].data["notes"], NOTES)
                self.assertEqual([it["run_id"] for it in await client.runs.list(thread)], [run])

        self.start()
        asyncio.run(drive())

    def test_store_and_assistants(self):
        self.start()
        store = self.client.store
        store.put_item(["users", "ada"], "tone", {"style": "brief"}, ttl=5)
        self.assertEqual(store.get_item(["users", "ada"], "tone")["value"], {"style": "brief"})
        self.assertEqual(len(store.search_items(["users"], filter={"style": "brief"})["items"]), 1)
        self.assertEqual(store.list_namespaces()["namespaces"], [["users", "ada"]])
        store.delete_item(["users", "ada"], "tone")
        self.assertIsNone(store.get_item(["users", "ada"], "tone"))
        self.assertEqual(self.client.assistants.search(), [self.client.assistants.get("demo")])

    def test_refusals_reach_the_caller_with_their_cause(self):
        self.start()
        with self.assertRaisesRegex(errors.UnprocessableEntityError, "`topc`"):
            self.client.runs.create(None, "demo", input={"topc": "tides"})
        with get_sync_client(url=self.url, api_key="wrong") as stranger:
            self.assertRaises(errors.AuthenticationError, stranger.threads.create)

    def test_metrics_count_runs_and_threads(self):
        self.start()
        thread = self.client.threads.create()["thread_id"]
        self.client.runs.wait(thread, "demo", input={"topic": "tides"})
        text = self.client.http.client.get("/metrics").text
        for line in [
            'agentflow_server_runs_total{graph="demo",status="interrupted"} 1',
            'agentflow_server_runs_active{graph="demo"} 0',
            'agentflow_server_threads{status="paused"} 1',
            "agentflow_server_threads_created_total 1",
        ]:
            self.assertIn(line, text.splitlines())
        self.assertNotIn(thread, text)
