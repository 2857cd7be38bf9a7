// Takes the manual's picture of the inspector: `node screenshot.js ../../docs/inspector.png [dark]`.

import { launch, serve } from "./harness.js";

const [path, colorScheme = "light"] = process.argv.slice(2);
const [server, browser] = await Promise.all([serve(), launch()]);
try {
  const research = (thread, topic) => server.run(thread, "researcher", { input: { topic } });
  const answer = (thread, resume) => server.run(thread, "researcher", { command: { resume } });
  await research("glaciers", "glaciers").then(() => answer("glaciers", true));
  await research("atlantis", "nowhere");
  await server.run("order-1041", "orders", { input: { account: 1041 } });
  await server.run("order-1042", "orders", { input: { account: 0 } }, "runs");
  await research("monsoons", "monsoons").then(() => answer("monsoons", true));
  await research("tides", "tides").then(() => answer("tides", false));

  const page = await browser.newPage({ viewport: { width: 1440, height: 820 }, colorScheme });
  await page.goto(`${server.root}inspector#thread=tides`);
  await page.locator(".steps [aria-current]").waitFor();
  await page.screenshot({ path, animations: "disabled" });
} finally {
  await Promise.all([browser.close(), server.stop()]);
}
