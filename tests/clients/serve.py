"""Runs the example `serve` for a test."""

import os
import signal
import subprocess
import tempfile
import unittest

from langgraph_sdk import get_sync_client

TOKEN = "a-token-for-tests"


class ServeCase(unittest.TestCase):
    """Gives each test a database of its own, and ends the servers that it starts."""

    def setUp(self):
        self.db = os.path.join(self.enterContext(tempfile.TemporaryDirectory()), "runs.db")
        self.port = 0

    def start(self, pace=0):
        """Starts a server, on the port of the one before if there was one."""
        options = ["--port", str(self.port), "--db", self.db, "--pace", str(pace)]
        env = {**os.environ, "AGENTFLOW_TOKEN": TOKEN}
        self.server = self.enterContext(
            subprocess.Popen([os.environ["SERVE"], *options], stdout=subprocess.PIPE, text=True, env=env)
        )
        self.addCleanup(self.server.kill)
        self.url = self.server.stdout.readline().split()[-1]
        self.port = int(self.url.rsplit(":", 1)[1])
        self.client = self.enterContext(get_sync_client(url=self.url, api_key=TOKEN))

    def stop(self, how=signal.SIGKILL):
        self.server.send_signal(how)
        return self.server.wait(timeout=60)

    def researching(self):
        """Starts a run, and gives its thread, its id and the rest of its stream in mid-step."""
        thread = self.client.threads.create()["thread_id"]
        parts = self.client.runs.stream(
            thread, "demo", input={"topic": "tides"}, stream_mode=["custom", "values"]
        )
        self.addCleanup(parts.close)
        run = next(parts).data["run_id"]
        next(part for part in parts if part.event == "custom")
        return thread, run, parts
