// The test server, and a browser to open it in.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const target =
  process.env.CARGO_TARGET_DIR ?? fileURLToPath(new URL("../../target", import.meta.url));
const INSPECTED = process.env.INSPECTED ?? join(target, "debug/inspected");

export function launch() {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Starts a server on a new database, which `isSeeded` fills for the benchmark. */
export async function serve({ token, isSeeded } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "inspector-"));
  const db = join(folder, "runs.db");
  if (isSeeded) execFileSync(INSPECTED, ["seed", db], { stdio: "inherit" });
  const child = spawn(INSPECTED, token ? [db, token] : [db], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit");
  const died = exited.then(() => Promise.reject(new Error("the server did not start")));
  const [root] = await Promise.race([once(createInterface(child.stdout), "line"), died]);

  async function call(path, body) {
    const headers = { "content-type": "application/json", ...(token && { "x-api-key": token }) };
    const response = await fetch(root + path, { method: body ? "POST" : "GET", headers, body });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json();
  }
  const post = (path, body) => call(path, JSON.stringify(body));

  return {
    root,
    post,
    /** Runs `graph` until it pauses or ends, or with `runs` as the route only begins it. */
    run: (thread, graph, request, route = "runs/wait") =>
      post(`threads/${encodeURIComponent(thread)}/${route}`, {
        assistant_id: graph,
        if_not_exists: "create",
        ...request,
      }),
    snapshot: async (thread) =>
      (await call(`agentflow/threads/${encodeURIComponent(thread)}`)).snapshot,
    async stop() {
      child.kill("SIGKILL");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
