import { attempt, button, html, problem } from "../dom.js";

export const labelled = (label, control) => html("label.labelled", html("span", label), control);

/** A form that `submit` handles. It keeps what was typed and shows the error if that throws. */
export function form(submit, ...content) {
  const [controls, outlet] = [html("fieldset", content), html("div")];
  function onsubmit(event) {
    event.preventDefault();
    attempt(controls, outlet, () => submit(event.submitter));
  }
  function onkeydown({ key, ctrlKey, metaKey, target }) {
    const isShortcut = key === "Enter" && (ctrlKey || metaKey) && target.matches("textarea");
    if (isShortcut) target.form.requestSubmit();
  }
  return html("form", { onsubmit, onkeydown }, controls, outlet);
}

/** Shows a form over the page, until `submit` succeeds or the user leaves it. */
export function dialog({ title, hint, action, submit, canCancel = true }, ...content) {
  const cancel = canCancel && button("Cancel", () => element.close());
  const body = form(
    async () => {
      await submit();
      element.remove();
    },
    html("div.content", content),
    html("footer", cancel, html("button.primary", action)),
  );
  const onclose = () => (canCancel ? element.remove() : element.showModal());
  const heading = [html("h2", title), html("p.hint", hint)];
  const element = html("dialog", { "aria-label": title, onclose }, heading, body);
  document.body.append(element);
  element.showModal();
}

export function askForToken(wasRefused) {
  const token = html("input", { type: "password", required: true, pattern: "[!-~]+" });
  const [title, hint] = ["This server needs a token", "It is kept until you close this tab."];
  return new Promise((resolve) => {
    const submit = () => resolve(token.value);
    const refusal = wasRefused && problem("The server refused that token.");
    dialog(
      { title, hint, action: "Continue", submit, canCancel: false },
      labelled("Token", token),
      refusal,
    );
  });
}
