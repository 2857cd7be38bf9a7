// The server's routes, and the means to keep a view fresh.

import { parse } from "./json.js";
import { askForToken } from "./parts/dialog.js";
import { query } from "./route.js";

const ROOT = new URL("..", import.meta.url);
const TOKEN = `agentflow token for ${ROOT.pathname}`;
const POLL_MILLIS = 3000;
const REST_MILLIS = 150;

/** Tells of `online`, `offline`, and `change` when this page has changed a thread. */
export const news = new EventTarget();
const announce = (name) => news.dispatchEvent(new Event(name));
const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

let asking = null;

async function renewToken(refused) {
  if (sessionStorage.getItem(TOKEN) !== refused) return;
  asking ??= askForToken(refused !== null).then((token) => {
    sessionStorage.setItem(TOKEN, token);
    asking = null;
  });
  await asking;
}

async function send(path, options) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { "content-type": "application/json", ...(token && { "x-api-key": token }) };
  const response = await fetch(new URL(path, ROOT), { ...options, headers }).catch((cause) => {
    if (!options.signal?.aborted) announce("offline");
    throw new Error("The server does not answer.", { cause });
  });
  announce("online");
  if (response.ok) return response;
  const { error, message } = await response.json().catch(() => ({}));
  if (error === "Unauthorized") return renewToken(token).then(() => send(path, options));
  const { status } = response;
  throw Object.assign(new Error(message ?? `The server answered ${status}.`), { status });
}

const get = async (path, values = {}) =>
  parse(await (await send(`${path}?${query(values)}`, {})).text());

async function post(path, body) {
  const text = await (await send(path, { method: "POST", body: JSON.stringify(body) })).text();
  announce("change");
  return text && parse(text);
}

const at = (thread) => `threads/${encodeURIComponent(thread)}`;

export const graphs = () => get("agentflow/graphs");
export const threads = (filter) => get("agentflow/threads", filter);
export const open = (thread, step) => get(`agentflow/${at(thread)}`, { step });
export const timeline = (thread, from) => get(`agentflow/${at(thread)}/timeline`, { from });
export const update = (thread, edit) => post(`${at(thread)}/state`, edit);
export const cancel = (thread, run) => post(`${at(thread)}/runs/${run}/cancel`);
export const signal = (thread, key, value) =>
  post(`agentflow/${at(thread)}/signals`, { key, value });
export const fork = (thread, step, into) =>
  post(`agentflow/${at(thread)}/fork`, { step, thread_id: into });

/** Starts a run in the background. Without a thread's id, the server makes one up. */
export function run(thread, graph, request) {
  // A browser would resolve these in the URL, and reach another route.
  if (thread === "." || thread === "..") throw new Error(`A thread cannot be named "${thread}".`);
  const common = { assistant_id: graph, stream_mode: "updates", ...request };
  return thread === undefined
    ? post("runs", { ...common, on_completion: "keep" })
    : post(`${at(thread)}/runs`, { ...common, if_not_exists: "create" });
}

// `EventSource` cannot send the token.
async function* events(thread, signal) {
  const response = await send(`agentflow/${at(thread)}/events`, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const blocks = (unread + chunk.value).split("\n\n");
    unread = blocks.pop();
    for (const block of blocks) {
      const [, name] = block.match(/(?:^|\n)event: (\w+)/) ?? [];
      if (name) yield [name, parse(block.match(/(?:^|\n)data: ([^\n]*)/)[1])];
    }
  }
}

/** Calls `listen` with a thread's events, and with `gap` whenever some may have been missed. */
export async function follow(thread, signal, listen) {
  while (!signal.aborted) {
    // A browser has six connections to a server for all its tabs, so a hidden tab gives its up.
    const hiding = new AbortController();
    const either = AbortSignal.any([signal, hiding.signal]);
    document.addEventListener("visibilitychange", () => hiding.abort(), { signal: either });
    try {
      if (!document.hidden) for await (const event of events(thread, either)) listen(...event);
    } catch {
      // The refresh that a gap brings on meets the same error, and shows it.
    }
    hiding.abort();
    if (!document.hidden) listen("gap");
    await sleep(document.hidden ? REST_MILLIS : 1000);
  }
}

/**
 * Calls `load` now, every few seconds, after each change, and when the returned function is
 * called. Loads never overlap, and the calls that come during one make a single one more.
 */
export function keepFresh(signal, load, onError) {
  let [isLoading, isStale] = [false, false];
  async function refresh() {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    while (isStale && !signal.aborted) {
      isStale = false;
      await load().catch(onError);
      if (isStale) await sleep(REST_MILLIS);
    }
    isLoading = false;
  }
  const refreshIfSeen = () => document.hidden || refresh();
  const timer = setInterval(refreshIfSeen, POLL_MILLIS);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", refreshIfSeen, { signal });
  news.addEventListener("change", refresh, { signal });
  // A run that this page began often pauses or ends at once.
  news.addEventListener("change", () => setTimeout(refresh, 600), { signal });
  refresh();
  return refresh;
}
