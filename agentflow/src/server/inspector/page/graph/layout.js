// Places a topology's nodes and edges. An open subgraph is placed first, and is then one large node.

import { clip } from "../format.js";
import { Graph, layout } from "../vendor/dagre.esm.js";

// No identifier looks like these.
const [START, END] = ["(start)", "(end)"];
// The drawing's text is monospaced, so its width follows from its length.
const [NAME_LETTER, LABEL_LETTER] = [7.9, 6.4];
const [MARGIN, LOOP_REACH] = [12, 30];
export const HEAD = 34;

/** A node's key is its name, after those of the nodes whose subgraphs it is in. */
export const keyOf = (...names) => names.filter(Boolean).join("/");

function boxOf(node, key, isOpen) {
  const width = Math.max(84, node.name.length * NAME_LETTER + (node.subgraphs.length ? 60 : 40));
  const box = { node, key, width, height: HEAD, inner: [] };
  if (node.subgraphs.length === 0 || !isOpen(key)) return box;
  let left = 0;
  for (const subgraph of node.subgraphs) {
    const placed = place(subgraph, isOpen, key);
    box.inner.push({ left, placed });
    left += placed.width;
    box.height = Math.max(box.height, HEAD + placed.height);
  }
  box.width = Math.max(width, left);
  for (const inner of box.inner) inner.left += (box.width - left) / 2;
  return box;
}

/** One line for each pair of nodes, however many of a rule's targets lead along it. */
function linesOf(from, edges) {
  return [...Map.groupBy(edges, (edge) => edge.to ?? END)].map(([to, alike]) => {
    const conditions = alike.map((edge) => edge.condition);
    const condition = conditions.includes(null) ? "" : conditions.join(" | ");
    const label = clip(condition, 30);
    const width = label && label.length * LABEL_LETTER + 10;
    return { from, to, condition, label, width: width || 0, height: label ? 17 : 0, labelpos: "c" };
  });
}

/** Dagre keeps room for an edge from a node to itself, on the right, but routes it poorly. */
function routeLoop(line, box) {
  const [x, y] = [box.x + box.width / 2, box.y];
  const reach = x + LOOP_REACH;
  const corners = [
    [x, y - 8],
    [reach, y - 20],
    [reach, y + 20],
    [x, y + 8],
  ];
  line.points = corners.map(([x, y]) => ({ x, y }));
  Object.assign(line, { x: reach + 2 + (line.label ? line.width / 2 : 0), y });
}

export function place(topology, isOpen, within = "") {
  const graph = new Graph().setGraph({ nodesep: 28, ranksep: 34, edgesep: 18 });
  const lines = [
    ...linesOf(START, topology.start),
    ...topology.nodes.flatMap((node) => linesOf(node.name, node.edges)),
  ];
  const ends = lines.some((line) => line.to === END) ? ["start", "end"] : ["start"];
  const terminal = (name) => ({
    terminal: name,
    key: keyOf(within, `(${name})`),
    width: 50,
    height: 20,
  });
  for (const name of ends) graph.setNode(`(${name})`, terminal(name));
  // Dagre keeps ids as the keys of objects, so a node named `constructor` needs a guise.
  const id = (name) => (name.startsWith("(") ? name : `node ${name}`);
  for (const node of topology.nodes) {
    graph.setNode(id(node.name), boxOf(node, keyOf(within, node.name), isOpen));
  }
  for (const line of lines) graph.setEdge(id(line.from), id(line.to), line);
  layout(graph);

  const boxes = graph.nodes().map((name) => graph.node(name));
  for (const line of lines) {
    if (line.from === line.to) routeLoop(line, graph.node(id(line.from)));
    Object.assign(line, { from: keyOf(within, line.from), to: keyOf(within, line.to) });
  }
  const things = [...boxes, ...lines.filter((it) => it.label), ...lines.flatMap((it) => it.points)];
  const span = (axis, size) => {
    const edges = things.flatMap((it) =>
      [-0.5, 0.5].map((side) => it[axis] + side * (it[size] ?? 0)),
    );
    return [Math.min(...edges) - MARGIN, Math.max(...edges) - Math.min(...edges) + 2 * MARGIN];
  };
  const [[left, width], [top, height]] = [span("x", "width"), span("y", "height")];
  return { boxes, lines, left, top, width, height };
}
