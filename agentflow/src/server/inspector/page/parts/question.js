// The cards for what a thread waits for: an answer, or a signal.

import * as api from "../api.js";
import { fill, html, problem } from "../dom.js";
import { time } from "../format.js";
import { form } from "./dialog.js";
import { editor } from "./fields.js";
import { tree } from "./value.js";

/** Answers that were sent, by their question's id, to be mended if they turn out not to fit. */
const sent = new Map();

function typedForm(name, type, action, send, draft) {
  const isText = type === "String";
  const value = editor(name, { value: isText ? "" : draft, isText, note: type });
  return form(() => send(value.read()), value.element, html("button.primary", action));
}

function answerForm(id, type, send) {
  const keepAndSend = (answer) => {
    sent.set(id, answer);
    return send(answer);
  };
  if (type !== "bool") return typedForm("answer", type, "Answer", keepAndSend, sent.get(id));
  const [yes, no] = [html("button.primary", "Yes"), html("button.plain", "No")];
  return form((pressed) => send(pressed === yes), html("div.buttons", yes, no));
}

function whyAgain(reason, type) {
  if (reason === "payload_changed")
    return html("p.hint", "Asked again: what it shows has changed.");
  return reason && problem(`The last answer was not of the type ${type}: ${reason.wrong_type}`);
}

/** An entry for `sync`. */
export function questionEntry(thread, question) {
  const { id, key, payload, expects: type, node, path, until, asked_again } = question;
  const send = (answer) =>
    api.run(thread.id, thread.graph, { command: { resume: { [id]: answer } } });
  const asker = [...path.map((segment) => segment.node), node].join(" › ");
  const make = () =>
    html(
      "article.card",
      { "data-status": "paused", "aria-label": `Question ${key}` },
      html("header", html("h3", key), html("span.hint", `asked by ${asker}`)),
      tree(payload),
      until && html("p.hint", "Expires ", time(until)),
      whyAgain(asked_again, type),
      answerForm(id, type, send),
    );
  return [JSON.stringify(question), make];
}

export function signalEntry(thread, key) {
  const receipt = html("p.hint");
  async function send(value) {
    await api.signal(thread.id, key, value);
    fill(receipt, thread.status === "paused" ? "Sent." : "Sent. Resume the thread to deliver it.");
  }
  const make = () =>
    html(
      "article.card",
      { "data-status": "paused", "aria-label": `Signal ${key}` },
      html("header", html("h3", key), html("span.hint", "a signal that it waits for")),
      typedForm("value", null, "Send", send),
      receipt,
    );
  return [`signal ${key} ${thread.status}`, make];
}
