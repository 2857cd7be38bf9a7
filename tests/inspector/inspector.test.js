// The inspector in headless Chromium, against a server that is nested under a prefix.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch, serve } from "./harness.js";

const MARKUP = `<script>window.ran = 1</script><img src=x onerror="window.ran = 1">`;

let browser;
before(async () => (browser = await launch()));
after(() => browser.close());

/** A test with a server and a page of its own. Any script error, or request elsewhere, fails it. */
function scenario(name, body, options) {
  test(name, async (t) => {
    const [server, page] = await Promise.all([
      serve(options),
      browser.newPage({ viewport: { width: 1440, height: 900 } }),
    ]);
    t.after(() => page.close().then(server.stop));
    const faults = [];
    page.setDefaultTimeout(20_000);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on(
      "console",
      (it) => /Content Security|Trusted/.test(it.text()) && faults.push(it.text()),
    );
    page.on("request", (it) => it.url().startsWith(server.root) || faults.push(it.url()));
    const ui = {
      open: (place) => page.goto(`${server.root}inspector#${new URLSearchParams(place)}`),
      press: (name) => page.getByRole("button", { name, exact: true }).click(),
      type: (name, text) => page.getByRole("textbox", { name, exact: true }).fill(text),
      sees: (selector, hasText) =>
        page.locator(selector, { hasText }).first().waitFor({ state: "attached" }),
      texts: (selector) => page.locator(selector).allTextContents(),
      status: (status) => ui.sees(".top .badge", status),
      mark: (node, mark) => ui.sees(`[data-node="${node}"][data-mark="${mark}"]`),
      step: (step) => ui.sees(`.steps [data-step="${step}"][aria-current]`),
    };
    await body({ server, page, ui });
    assert.deepEqual(faults, []);
  });
}

const research = (server, thread, topic) => server.run(thread, "researcher", { input: { topic } });

scenario(
  "answers a question and forks a thread, with markup shown as text",
  async ({ server, page, ui }) => {
    const thread = `a/b?#&% ${MARKUP}`;
    await research(server, thread, MARKUP);
    await ui.open({ thread });
    await ui.sees(".card .string", `Publish this draft? On ${MARKUP}`);
    await ui.sees("[aria-label=State] .string", MARKUP);
    await ui.sees("ins", MARKUP);
    await ui.sees("h1", MARKUP);
    await ui.sees("a.thread", MARKUP);
    await ui.mark("review/sign_off", "waiting");
    assert.equal(await page.locator("body script, main img, nav img").count(), 0);

    await ui.press("Yes");
    await ui.status("done");
    assert.equal((await server.snapshot(thread)).state.approved, true);

    await page.click('.steps [data-step="2"]');
    await ui.step(2);
    await ui.press("Fork from here");
    await ui.type("New thread", "second");
    await ui.press("Fork");
    await ui.sees(".card", "Stopped before write");
    const { step, state } = await server.snapshot("second");
    assert.deepEqual([step, state.topic, state.draft, state.notes.length], [2, MARKUP, "", 3]);

    await ui.press("Resume");
    await ui.press("No");
    await ui.step(7);
    assert.equal((await server.snapshot(thread)).step, 5);
    assert.equal(await page.evaluate(() => window.ran), undefined);
  },
);

scenario("the page's policy refuses markup from a string", async ({ page, ui }) => {
  const response = await ui.open({ inbox: "" });
  assert.match(
    response.headers()["content-security-policy"],
    /default-src 'none'.*frame-ancestors 'none'/,
  );
  page.removeAllListeners("console");
  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b></b>")),
    /TrustedHTML/,
  );
});

scenario("starts a run, stops at a breakpoint and takes one step", async ({ server, page, ui }) => {
  await page.goto(`${server.root}inspector/`);
  await ui.press("Start a run");
  await ui.type("topic", "tides");
  await ui.type("queries", "[oops");
  await ui.press("Start");
  await ui.sees("dialog .problem", "`queries` is not JSON");
  await ui.type("queries", "7");
  await ui.press("Start");
  await ui.sees("dialog .problem", "field `queries`");
  await ui.type("queries", "[]");
  await page.getByLabel("Pause before").selectOption("search");
  await ui.press("Start");
  await ui.sees(".card", "Paused before recall, search");
  await ui.mark("search", "next");
  await ui.press("One step");
  await ui.sees(".card", "Paused before write");
  await ui.step(2);
  assert.deepEqual(await ui.texts('[data-step="2"] .who'), ["recall", "search×2"]);
  assert.match((await ui.texts('[data-step="2"] .took'))[1], /^[\d.]+ m?s$/);
  assert.deepEqual(await ui.texts(".change h4"), ["recall", "search", "recall + search"]);
  assert.deepEqual(await ui.texts(".change:nth-of-type(2) .value"), ["120", "1020"]);
});

scenario("an edit replaces the fields that were touched, and no others", async ({ server, ui }) => {
  await research(server, "t", "tides");
  const { state } = await server.snapshot("t");
  await ui.open({ thread: "t" });
  await ui.press("Edit state");
  await ui.type("notes", '["only"]');
  await ui.type("tokensUsed", "5");
  await ui.type("topic", "123");
  await ui.press("Save");
  await ui.step(4);
  assert.deepEqual((await server.snapshot("t")).state, {
    ...state,
    notes: ["only"],
    tokensUsed: 5,
    topic: "123",
  });
});

scenario(
  "a failed step shows its error, and resumes after an edit",
  async ({ server, page, ui }) => {
    await research(server, "t", "nowhere");
    await ui.open({ thread: "t" });
    await ui.sees(".card pre", "the index is <b>offline</b>");
    await ui.mark("search", "failed");
    await ui.press("Edit state");
    await ui.type("topic", "tides");
    await page.getByLabel("Then").selectOption("recall");
    await ui.press("Save");
    await ui.sees(".card", "Stopped before write");
    await ui.press("Resume");
    await ui.sees(".card", "On tides");

    await research(server, "deep", "rumours");
    await ui.open({ thread: "deep" });
    await ui.mark("review/fact_check", "failed");
  },
);

scenario(
  "a run that another client starts is lit in its subgraph, and can be cancelled",
  async ({ server, page, ui }) => {
    await server.post("threads", { thread_id: "t" });
    const following = page.waitForResponse(/events$/);
    await ui.open({ thread: "t" });
    await following;
    await server.run("t", "orders", { input: { account: 0 } }, "runs");
    await ui.mark("delegate/hang", "running");
    await ui.sees(".card", /hang is being retried.*no line/);
    await page.locator('[data-node="delegate"] text').click();
    assert.equal(await page.locator('[data-node="delegate/hang"]').count(), 0);
    await ui.press("Cancel run");
    await ui.status("stopped");
  },
);

scenario(
  "the inbox keeps a half-typed answer, and says why one did not fit",
  async ({ server, page, ui }) => {
    await ui.open({ graph: "orders" });
    await ui.press("Start a run");
    await ui.type("Thread", "big");
    await ui.type("account", "18446744073709551615");
    await ui.press("Start");
    await ui.status("paused");
    await page.getByRole("link", { name: "Inbox" }).click();
    await ui.sees(".inbox .number", "18446744073709551615");
    await ui.type("answer", '"three"');
    await research(server, "another", "tides");
    await ui.sees(".inbox .card", "On tides");
    await ui.sees(".count", "2");
    await ui.press("Answer");
    await ui.sees(".card .problem", "takes a `u32`");
    assert.equal(await page.getByLabel("answer", { exact: true }).inputValue(), '"three"');
    await ui.type("answer", "3");
    await ui.press("Answer");
    await page.getByLabel("Question quantity").waitFor({ state: "detached" });

    await page.click('a.thread[title="big"]');
    await ui.type("value", '"r-1"');
    await ui.press("Send");
    await ui.status("done");
    const { quantity, receipt } = (await server.snapshot("big")).state;
    assert.deepEqual([quantity, receipt], [3, "r-1"]);
  },
);

scenario(
  "threads are found by status and by id, a page at a time",
  async ({ server, page, ui }) => {
    const ids = Array.from({ length: 210 }, (_, number) => `t${String(number).padStart(3, "0")}`);
    await Promise.all(
      ids.map((id) => server.run(id, "counter", { input: { asks: id === "t205" } })),
    );
    const lists = async (count) => {
      await page.waitForFunction(
        (count) => document.querySelectorAll("a.thread").length === count,
        count,
      );
      return (await ui.texts("a.thread .id")).sort();
    };
    await ui.open({ graph: "counter" });
    assert.deepEqual(await lists(200), ids.slice(0, 200));
    await ui.press("Next");
    assert.deepEqual(await lists(10), ids.slice(200));
    await page.getByLabel("paused").check();
    assert.deepEqual(await lists(1), ["t205"]);
    await page.getByLabel("all").check();
    await page.getByLabel("Find a thread").fill("t12");
    assert.deepEqual(await lists(10), ids.slice(120, 130));
  },
);

scenario(
  "a long timeline loads as it is scrolled, and jumps to any step",
  async ({ server, page, ui }) => {
    await server.run("t", "counter", { input: { goal: 450 } });
    await ui.open({ thread: "t" });
    await ui.step(450);
    assert.equal(await page.locator(".steps a").count(), 100);
    await page.locator('[data-step="351"]').scrollIntoViewIfNeeded();
    await page.locator(".timeline .scroll").evaluate((it) => it.scrollTo(0, it.scrollHeight));
    await ui.sees('[data-step="251"]');
    await page.getByLabel("Go to step").fill("40");
    await page.keyboard.press("Enter");
    await ui.step(40);
    await ui.sees(".kept", "39 items kept");
    await page.press('[data-step="40"]', "ArrowDown");
    await ui.step(39);
    await page.getByRole("link", { name: "Latest" }).click();
    await ui.step(450);
    await ui.open({ thread: "t", step: 999 });
    await ui.sees(".problem", "no step 999");
  },
);

scenario(
  "asks for the token until it is right, and says when the server is gone",
  async ({ server, page, ui }) => {
    await research(server, "t", "tides");
    await ui.open({ thread: "t" });
    await page.getByLabel("Token", { exact: true }).fill("wrong");
    await ui.press("Continue");
    await ui.sees("dialog .problem", "refused");
    await page.getByLabel("Token", { exact: true }).fill("s3cret");
    const following = page.waitForResponse(/events$/);
    await ui.press("Continue");
    assert.equal((await following).status(), 200);
    await page.reload();
    await ui.press("Yes");
    await ui.status("done");
    await server.stop();
    await page.getByRole("status").waitFor();
  },
  { token: "s3cret" },
);

scenario("a double click answers one question, and not the next", async ({ server, page, ui }) => {
  for (const thread of ["a", "b"]) await research(server, thread, thread);
  await ui.open({ inbox: "" });
  await ui.sees(".inbox .card", "On b");
  const { x, y } = await page.getByRole("button", { name: "Yes" }).first().boundingBox();
  await page.mouse.click(x + 5, y + 5);
  await page.locator(".inbox .card", { hasText: "On a" }).waitFor({ state: "detached" });
  await page.evaluate(() => Promise.all(document.getAnimations().map((it) => it.cancel())));
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await ui.press("No");
  await ui.sees(".inbox .card", "from 5 notes");
  assert.equal((await server.snapshot("a")).state.approved, true);
});

scenario("an edit is refused once the thread has moved on", async ({ server, ui }) => {
  await research(server, "t", "tides");
  await ui.open({ thread: "t" });
  await ui.press("Edit state");
  await ui.type("notes", '["mine"]');
  await server.run("t", "researcher", { command: { resume: false } });
  await ui.press("Save");
  await ui.sees("dialog .problem", "has moved on");
  assert.equal((await server.snapshot("t")).state.notes.length, 5);

  await ui.press("Cancel");
  await ui.sees(".card", "from 5 notes");
  await ui.press("Edit state");
  await ui.type("draft", "another");
  await ui.press("Save");
  await ui.sees(".card", "edited after this was asked");
});

scenario("another run begins with the values that it will use", async ({ server, page, ui }) => {
  await research(server, "t", "a\r\nb");
  await server.run("t", "researcher", { command: { resume: true } });
  await ui.open({ thread: "t" });
  await ui.press("Run again");
  const shown = ["topic", "approved", "notes"].map((name) =>
    page.getByRole("textbox", { name, exact: true }).inputValue(),
  );
  assert.deepEqual(await Promise.all(shown), ['"a\\r\\nb"', "false", "[]"]);
});
