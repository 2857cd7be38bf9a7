// A graph as SVG, with marks on its nodes and subgraphs that open in place.

import { fill, html, svg } from "../dom.js";
import { HEAD, place } from "./layout.js";
import { viewport } from "./viewport.js";

const MARKS = ["ran", "next", "running", "waiting", "failed"];
const ROUNDING = 36;

const moved = (x, y) => `translate(${x} ${y})`;

/** A line along the points with its corners rounded, but not so far that it cuts across a node. */
function curve(points) {
  function towards(from, to) {
    const share = Math.min(0.5, ROUNDING / Math.hypot(to.x - from.x, to.y - from.y));
    return `${from.x + (to.x - from.x) * share} ${from.y + (to.y - from.y) * share}`;
  }
  const corners = points.slice(1, -1).map((corner, index) => {
    const [before, after] = [points[index], points[index + 2]];
    return `L${towards(corner, before)}Q${corner.x} ${corner.y} ${towards(corner, after)}`;
  });
  const [first, last] = [points[0], points.at(-1)];
  return `M${first.x} ${first.y}${corners.join("")}L${last.x} ${last.y}`;
}

function drawLine({ points, condition, from, to }) {
  const path = svg("path.edge", { d: curve(points), "data-from": from, "data-to": to });
  path.classList.toggle("conditional", condition !== "");
  return path;
}

function drawLabel({ x, y, width, height, label, condition }) {
  const plate = svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 4 });
  return svg(
    "g.label",
    { transform: moved(x, y) },
    svg("title", condition),
    plate,
    svg("text", label),
  );
}

function outline({ node, width, height, inner }) {
  if (node.is_join && inner.length === 0) {
    const [right, middle] = [width - 12, height / 2];
    return svg("path.shape", {
      d: `M12 0H${right}L${width} ${middle}L${right} ${height}H12L0 ${middle}Z`,
    });
  }
  const card = (offset) => svg("rect.shape", { x: offset, y: offset, width, height, rx: 8 });
  return node.takes_item ? [card(4), card(0)] : card(0);
}

function describe({ name, docs, is_join, takes_item }) {
  const kinds = [is_join && "Waits for its branches.", takes_item && "Has a task for each item."];
  return [name, docs, ...kinds].filter(Boolean).join("\n");
}

function drawBox(box, toggle) {
  const { node, key, x, y, width, height, inner } = box;
  const transform = moved(x - width / 2, y - height / 2);
  if (box.terminal) {
    const name = svg("text", { x: width / 2, y: height / 2 }, box.terminal);
    return svg("g.terminal", { transform }, svg("rect", { width, height, rx: height / 2 }), name);
  }
  const isOpen = inner.length > 0;
  const canOpen = node.subgraphs.length > 0;
  const opener = canOpen && {
    role: "button",
    tabindex: 0,
    "aria-label": `Subgraph of ${node.name}`,
    "aria-expanded": String(isOpen),
    onclick: () => toggle(key),
    onkeydown: (event) => ["Enter", " "].includes(event.key) && toggle(key),
  };
  const face = svg(
    "g.node",
    { "data-node": key, ...opener },
    svg("title", describe(node)),
    outline(box),
    svg("text", { x: width / 2 + (canOpen ? 8 : 0), y: HEAD / 2 }, node.name),
    canOpen && svg("path.chevron", { d: isOpen ? "M13 15l4 4 4-4" : "M15 13l4 4-4 4" }),
  );
  const children = inner.map(({ left, placed }) => draw(placed, toggle, left, HEAD - 6));
  return svg("g", { transform }, face, children);
}

function draw({ boxes, lines, left, top }, toggle, x = 0, y = 0) {
  return svg(
    "g",
    { transform: moved(x - left, y - top) },
    lines.map(drawLine),
    lines.filter((line) => line.label).map(drawLabel),
    boxes.map((box) => drawBox(box, toggle)),
  );
}

function arrowheads() {
  const shape = { viewBox: "0 0 8 8", refX: 7.5, refY: 4, markerWidth: 8, markerHeight: 8 };
  const common = { ...shape, markerUnits: "userSpaceOnUse", orient: "auto" };
  const head = (id) => svg("marker", { id, ...common }, svg("path", { d: "M0 0.5 8 4 0 7.5z" }));
  return svg("defs", head("arrow"), head("lit-arrow"));
}

/** Gives the drawing's `element`, and `light(marks)`, which takes a map from nodes' keys to marks. */
export function drawing(topology) {
  const view = viewport(`The graph ${topology.name}`);
  const legend = html("ul.legend");
  // A subgraph opens once something happens in it, unless the user has had their say.
  const [chosen, entered] = [new Map(), new Set()];
  const isOpen = (key) => chosen.get(key) ?? entered.has(key);
  let marks = new Map();

  const nodes = () => [...view.element.querySelectorAll("[data-node]")];

  function paint() {
    for (const node of nodes()) node.dataset.mark = marks.get(node.dataset.node) ?? "";
    for (const edge of view.element.querySelectorAll(".edge")) {
      const [from, to] = [marks.get(edge.dataset.from), marks.get(edge.dataset.to)];
      edge.classList.toggle("lit", from === "ran" && to !== undefined && to !== "ran");
    }
    const used = MARKS.filter((mark) => [...marks.values()].includes(mark));
    view.keepInSight(nodes().findLast((node) => node.dataset.mark === used.at(-1)));
    fill(
      legend,
      used.map((mark) => html("li", { "data-mark": mark }, mark)),
    );
  }

  function redraw() {
    const placed = place(topology, isOpen);
    view.show([arrowheads(), draw(placed, toggle)], placed);
    paint();
  }

  function toggle(key) {
    chosen.set(key, !isOpen(key));
    redraw();
    nodes()
      .find((node) => node.dataset.node === key)
      .focus({ preventScroll: true });
  }

  function light(newMarks) {
    marks = newMarks;
    const before = entered.size;
    for (const key of marks.keys()) if (key.includes("/")) entered.add(key.replace(/\/[^/]*$/, ""));
    if (entered.size > before) redraw();
    else paint();
  }

  view.element.append(legend);
  redraw();
  return { element: view.element, light };
}
