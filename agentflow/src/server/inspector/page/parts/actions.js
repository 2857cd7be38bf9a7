// The dialogs that start a run, edit a thread and fork one.

import * as api from "../api.js";
import { fill, html } from "../dom.js";
import { go } from "../route.js";
import { dialog, labelled } from "./dialog.js";
import { updateEditor } from "./fields.js";

const options = (names) => names.map((name) => html("option", name));

const nodeOptions = (none, { topology }) => [
  html("option", { value: "" }, none),
  options(topology.nodes.map((node) => node.name)),
];

const idInput = () => html("input", { placeholder: "made up if empty", spellcheck: "false" });

/** Starts a run of the graph `name`, on `thread` with its `state`, or on one that the user names. */
export function startRun(graphs, name, thread, state) {
  const choice = html("select", { onchange: showFields }, options([...graphs.keys()]));
  const [id, breakpoint, fields] = [idInput(), html("select"), html("div")];
  let input;
  function showFields() {
    const graph = graphs.get(choice.value);
    input = updateEditor(graph, state, { replaces: false });
    fill(fields, input.element);
    fill(breakpoint, nodeOptions("no node", graph));
  }
  async function submit() {
    const request = { input: input.read(), interrupt_before: breakpoint.value || undefined };
    const run = await api.run(thread ?? (id.value || undefined), choice.value, request);
    go({ thread: run.thread_id });
  }
  if (graphs.has(name)) choice.value = name;
  showFields();
  fields.querySelector("textarea")?.setAttribute("autofocus", "");
  dialog(
    {
      title: "Start a run",
      hint: "The fields that you change are its input.",
      action: "Start",
      submit,
    },
    !thread && html("div.pair", labelled("Graph", choice), labelled("Thread", id)),
    fields,
    labelled("Pause before", breakpoint),
  );
}

export function editState(thread, graph, { state, step }) {
  const values = updateEditor(graph, state, { replaces: true });
  const node = html("select", nodeOptions("Keep what runs next", graph));
  for (const option of [...node.options].slice(1)) {
    Object.assign(option, {
      value: option.value,
      text: `Go on as if ${option.value} had written this`,
    });
  }
  async function submit() {
    const edit = { values: values.read(), as_node: node.value || undefined };
    if (Object.keys(edit.values).length === 0 && !edit.as_node) return;
    if ((await api.open(thread)).snapshot.step !== step)
      throw new Error(`The thread has moved on from step ${step}. Cancel, and edit it anew.`);
    await api.update(thread, edit);
    go({ thread });
  }
  const hint = `This is the latest step, ${step}. The fields that you change are replaced, in a step of their own.`;
  dialog(
    { title: "Edit the state", hint, action: "Save", submit },
    values.element,
    labelled("Then", node),
  );
}

export function forkFrom(thread, step) {
  const id = idInput();
  const submit = async () =>
    go({ thread: (await api.fork(thread, step, id.value || undefined)).id });
  const hint =
    "The new thread has this step's state and frontier. Edit it if you like, then resume it.";
  dialog(
    { title: `Fork from step ${step}`, hint, action: "Fork", submit },
    labelled("New thread", id),
  );
}
