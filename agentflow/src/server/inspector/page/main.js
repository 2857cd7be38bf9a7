import * as api from "./api.js";
import { button, empty, fill } from "./dom.js";
import { refreshTimes } from "./format.js";
import { here, link } from "./route.js";
import { graphView } from "./views/graph.js";
import { inboxView } from "./views/inbox.js";
import { sidebar } from "./views/sidebar.js";
import { threadView } from "./views/thread.js";

const [aside, main, offline] = ["aside", "main", "#offline"].map((it) =>
  document.querySelector(it),
);

/** The served graphs by name, with their topologies and subgraphs in place of references. */
async function loadGraphs() {
  const { graphs, topologies } = await api.graphs();
  for (const node of topologies.flatMap((topology) => topology.nodes)) {
    node.subgraphs = node.subgraphs.map((place) => topologies[place]);
  }
  return new Map(graphs.map((it) => [it.name, { ...it, topology: topologies[it.topology] }]));
}

/** A view is `{ element }`, and has `moveTo(step)` if it has steps. It ends with `signal`. */
function viewOf(place, graphs, signal) {
  if (place.thread) return threadView(place.thread, place.step, graphs, signal);
  if (graphs.has(place.graph)) return graphView(graphs.get(place.graph), graphs);
  return inboxView(signal);
}

function start(graphs) {
  const side = sidebar(aside, graphs);
  let shown = null;
  function show() {
    const place = here();
    const address = link({ ...place, step: undefined });
    if (shown?.address === address) return shown.view.moveTo?.(place.step);
    shown?.life.abort();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    const life = new AbortController();
    shown = { address, life, view: viewOf(place, graphs, life.signal) };
    fill(main, shown.view.element);
    side.moveTo(address);
    document.title = `${place.thread ?? place.graph ?? "Inbox"} · agentflow`;
  }
  if (!location.hash) history.replaceState(null, "", link({ graph: [...graphs.keys()][0] }));
  addEventListener("hashchange", show);
  show();
}

/** By its second click, a double click may be over another button: Cancel in place of Resume. */
function ignoreRepeat(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

addEventListener("click", ignoreRepeat, { capture: true });
api.news.addEventListener("online", () => (offline.hidden = true));
api.news.addEventListener("offline", () => (offline.hidden = false));
setInterval(refreshTimes, 20_000);
loadGraphs().then(start, (error) => {
  const retry = button("Try again", () => location.reload());
  fill(main, empty("The inspector cannot start", [error.message, retry]));
});
