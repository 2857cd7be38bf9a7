// How long the inspector takes to show a long thread and a long list: from a navigation with an
// empty cache until the frame that has the content is drawn.

import { launch, serve } from "./harness.js";

const ROUNDS = 5;
const TARGET_MILLIS = 1000;

const step = (number) => [`.steps [data-step="${number}"][aria-current]`, "ins", ".legend li"];
const CASES = [
  ["a thread of 10,000 steps", "thread=long", step(10_000)],
  ["its step 5,000", "thread=long&step=5000", step(5000)],
  ["a list of 100,000 threads", "graph=counter", ["a.thread:nth-child(200)"]],
  ["the inbox, with 1,000 questions among them", "inbox", [".inbox .card:nth-of-type(50)"]],
];

/** Runs in the page. */
function watch(selectors) {
  window.shownAt = new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`never shown: ${selectors}`)), 30_000);
    function look() {
      if (!selectors.every((it) => document.querySelector(it))) return requestAnimationFrame(look);
      // A task that is queued in a frame's callback runs once the frame is drawn.
      setTimeout(() => resolve(performance.now()));
    }
    look();
  });
}

const server = await serve({ isSeeded: true });
const browser = await launch();
try {
  for (const [what, place, selectors] of CASES) {
    const times = [];
    while (times.length < ROUNDS) {
      const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
      await page.addInitScript(watch, selectors);
      await page.goto(`${server.root}inspector#${place}`);
      times.push(Math.round(await page.evaluate(() => window.shownAt)));
      await page.close();
    }
    times.sort((one, other) => one - other);
    const median = times[ROUNDS >> 1];
    const verdict = median < TARGET_MILLIS ? "within" : "MISSES";
    console.log(
      `${what}: ${median} ms (${times[0]} to ${times.at(-1)}), ${verdict} ${TARGET_MILLIS} ms`,
    );
  }
} finally {
  await Promise.all([browser.close(), server.stop()]);
}
