import { html } from "./dom.js";

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const clip = (text, length) =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

export function duration(millis) {
  if (millis < 1) return `${Math.round(millis * 1000)} µs`;
  if (millis < 1000) return `${millis.toFixed(millis < 10 ? 1 : 0)} ms`;
  return millis < 120_000
    ? `${(millis / 1000).toFixed(1)} s`
    : `${Math.round(millis / 60_000)} min`;
}

const UNITS = { day: 86_400_000, hour: 3_600_000, minute: 60_000 };
const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function relative(when) {
  const ahead = Date.parse(when) - Date.now();
  const [unit, size] = Object.entries(UNITS).find(([, size]) => Math.abs(ahead) >= size) ?? [];
  if (unit) return RELATIVE.format(Math.trunc(ahead / size), unit);
  return ahead > 2000 ? "within a minute" : "just now";
}

export const time = (when) =>
  html("time", { datetime: when, title: EXACT.format(new Date(when)) }, relative(when));

export function refreshTimes() {
  for (const shown of document.querySelectorAll("time"))
    shown.textContent = relative(shown.dateTime);
}

const CAUSES = { update: "edit", update_as: "edit", abandon: "abandoned" };

/** Who made a part of a step: its node, or else what came from outside the graph. */
export function author(cause, node) {
  const outside = CAUSES[cause] ?? cause;
  if (!node) return outside;
  return cause === "step" ? node : `${outside} as ${node}`;
}

/** The parts of a step. One that wrote nothing and ran no node still has a line to show. */
export const partsOf = ({ work }) => (work.length > 0 ? work : [{ node: null, fields: [] }]);
