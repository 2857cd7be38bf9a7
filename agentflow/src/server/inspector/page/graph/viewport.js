// A pane that fits its picture as far as that stays legible, until the user pans or zooms it.

import { button, fill, html, svg } from "../dom.js";

const PADDING = 28;
const [LEAST, LEGIBLE, LARGEST_FIT, MOST] = [0.03, 0.55, 1.15, 4];
/** A press that moves fewer pixels than this is a click. */
const SLACK = 4;

export function viewport(label) {
  const picture = svg("g");
  const canvas = svg("svg", { role: "group", "aria-label": label }, picture);
  let [size, camera, press, subject] = [null, null, null, null];
  let smallestFit = LEGIBLE;

  /** Where in the picture its subject is, or else the middle of its top. */
  function centre() {
    if (!subject?.isConnected) return { x: size.width / 2, y: 0 };
    const { x, y, width, height } = subject.getBoundingClientRect();
    return new DOMPoint(x + width / 2, y + height / 2).matrixTransform(
      picture.getScreenCTM().inverse(),
    );
  }

  function fitted() {
    const { width, height } = canvas.getBoundingClientRect();
    const room = Math.min((width - PADDING) / size.width, (height - 3 * PADDING) / size.height);
    const scale = Math.max(smallestFit, Math.min(LARGEST_FIT, room));
    function offset(pane, whole, axis) {
      const spare = pane - whole * scale;
      if (spare >= 0) return spare / 2;
      return Math.max(spare - PADDING, Math.min(PADDING, pane / 2 - centre()[axis] * scale));
    }
    return { scale, x: offset(width, size.width, "x"), y: offset(height, size.height, "y") };
  }

  function fitWhole() {
    smallestFit = LEAST;
    aim(null);
  }

  function keepInSight(element) {
    subject = element;
    aim(camera);
  }

  function aim(newCamera) {
    camera = newCamera;
    const { x, y, scale } = camera ?? fitted();
    picture.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  function zoom(factor, pointer) {
    const pane = canvas.getBoundingClientRect();
    const x = pointer ? pointer.clientX - pane.x : pane.width / 2;
    const y = pointer ? pointer.clientY - pane.y : pane.height / 2;
    const old = camera ?? fitted();
    const scale = Math.max(LEAST, Math.min(MOST, old.scale * factor));
    const growth = scale / old.scale;
    aim({ scale, x: x - (x - old.x) * growth, y: y - (y - old.y) * growth });
  }

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event);
  });
  canvas.addEventListener("pointerdown", (event) => (press = { event, from: camera ?? fitted() }));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1) press = null;
    if (!press) return;
    const [x, y] = [event.clientX - press.event.clientX, event.clientY - press.event.clientY];
    if (Math.hypot(x, y) > SLACK) canvas.setPointerCapture(event.pointerId);
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    aim({ ...press.from, x: press.from.x + x, y: press.from.y + y });
  });
  new ResizeObserver(() => aim(camera)).observe(canvas);

  const controls = html(
    "div.zoom",
    button("−", () => zoom(0.8), "plain", { "aria-label": "Zoom out" }),
    button("+", () => zoom(1.25), "plain", { "aria-label": "Zoom in" }),
    button("Fit", fitWhole),
  );

  function show(content, newSize) {
    size = newSize;
    fill(picture, content);
    aim(camera);
  }

  return { element: html("section.canvas", canvas, controls), show, keepInSight };
}
