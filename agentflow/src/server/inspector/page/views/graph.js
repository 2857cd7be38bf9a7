import { button, html } from "../dom.js";
import { count } from "../format.js";
import { drawing } from "../graph/drawing.js";
import { startRun } from "../parts/actions.js";

export function graphView({ name, topology }, graphs) {
  const facts = html(
    "div.facts",
    html("span.hint", `${topology.name} · ${count(topology.nodes.length, "node")}`),
  );
  const start = button("Start a run", () => startRun(graphs, name), "primary");
  const header = html("header.top", html("h1", name), facts, start);
  return { element: html("div.view", header, html("div.body", drawing(topology).element)) };
}
