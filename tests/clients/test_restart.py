"""The server's process ends in mid-run, and another takes its place."""

import signal

from serve import ServeCase

FOR_EVER = 600_000


class Restart(ServeCase):
    def finish(self, thread, run):
        self.assertEqual(len(self.client.runs.join(thread, run)["notes"]), 3)
        self.assertEqual([it["run_id"] for it in self.client.runs.list(thread)], [run])
        self.assertTrue(self.client.runs.wait(thread, "demo", command={"resume": True})["published"])

    def test_a_killed_run_is_finished_and_a_cancelled_one_is_not(self):
        self.start(pace=FOR_EVER)
        cancelled, cancelled_run, _ = self.researching()
        self.client.runs.cancel(cancelled, cancelled_run)
        thread, run, _ = self.researching()
        self.stop(signal.SIGKILL)
        self.start()
        self.finish(thread, run)
        self.assertEqual(self.client.threads.get_state(cancelled)["next"], ["research"])

    def test_a_stream_goes_on_across_a_kill(self):
        self.start(pace=FOR_EVER)
        _, _, parts = self.researching()
        self.stop(signal.SIGKILL)
        self.start()
        self.assertIn("__interrupt__", list(parts)[-1].data)

    def test_sigterm_lets_the_step_in_flight_commit(self):
        self.start(pace=3000)
        thread, run, _ = self.researching()
        self.assertEqual(self.stop(signal.SIGTERM), 0)
        # If the step ran again, it would never end.
        self.start(pace=FOR_EVER)
        self.finish(thread, run)

    def test_a_second_process_finds_the_thread_busy_and_takes_over_when_the_first_dies(self):
        self.start(pace=FOR_EVER)
        thread, run, _ = self.researching()
        first, self.port = self.server, 0
        self.start()
        refusal = self.client.http.client.post(f"/threads/{thread}/runs", json={"assistant_id": "demo"})
        self.assertEqual((refusal.status_code, refusal.json()["error"]), (409, "Busy"))
        first.kill()
        self.finish(thread, run)
