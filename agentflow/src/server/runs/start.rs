//! From a request to the one command that it stands for.

use crate::{
    Error, ErrorKind, Payload, Place, Question, RunStatus,
    checkpoint::{Listing, Status},
    host::{Action, Call, Command, IfUnfinished},
    server::{
        Hub,
        json::{self, Graph, Raw},
        meters,
        refusal::{Refusal, Reply},
        threads::{self, summary},
        wire::{
            incoming,
            request::{IfNotExists, OnCompletion, RunRequest},
            run::{Run, Strategy},
        },
    },
};
use futures_util::{TryStreamExt, future::ready};
use serde_json::Value;

/// The `recursion_limit` of a request that has none.
const STEP_LIMIT: u64 = 1000;

/// How many runs one request cancels, as queued input and other requests take their places.
const MAX_INTERRUPTS: usize = 16;

/// Starts a run on `thread`, or on one that is made for it.
pub async fn start(hub: &Hub, thread: Option<String>, mut request: RunRequest) -> Reply<Run> {
    let graph = hub.host.graph(&request.assistant_id)?;
    let served = request.served(thread.as_deref())?;
    let is_temporary = match (&thread, request.on_completion) {
        (Some(_), Some(OnCompletion::Delete)) => {
            return Err(Refusal::invalid(
                "`on_completion` deletes only for a run without a thread",
            ));
        }
        (thread, choice) => thread.is_none() && choice != Some(OnCompletion::Keep),
    };
    let creates = thread.is_none() || request.if_not_exists == Some(IfNotExists::Create);
    let id = threads::new_id(thread)?;
    let (mut command, answer) = command(graph, &id, request)?;
    command.metadata = Some(served.to_payload()?);
    if is_temporary {
        command.amendment = summary::temporary(command.amendment, hub.limits.temporary_time);
    }

    let (found, has_input) = (hub.look_up(&id).await?, matches!(command.action, Action::Input(_)));
    match &found {
        None if creates && has_input && command.from.is_none() => {}
        None => return Err(threads::missing(&id)),
        Some(found) => check(hub, found, &served.graph, has_input)?,
    }
    if let Some(answer) = answer {
        let open = open_questions(graph, &id, command.from).await?;
        command.action = Action::Answer(address(answer, &open)?);
    }
    // Each request has its own limit and breakpoints, unless it goes on with one that was cut short.
    if has_input || found.as_ref().is_none_or(|it| it.summary.status != Status::Running) {
        command.settings.step_limit.get_or_insert(STEP_LIMIT);
        command.settings.pause_before.get_or_insert_default();
    }

    let call = send(hub, &served.graph, &id, command, served.settings.strategy).await?;
    if found.is_none() {
        meters::thread_created();
    }
    Ok(Run::new(&id, call.info().clone(), call.graph()))
}

/// All that does not depend on the thread. An answer is given apart, since it has no question yet.
fn command(
    graph: &Graph,
    thread: &str,
    mut request: RunRequest,
) -> Reply<(Command<Raw>, Option<Value>)> {
    let (settings, from) = (request.settings(graph.topology())?, request.step(thread)?);
    let context = request.context().map(json::payload).transpose()?;
    let asked = request.command.unwrap_or_default();
    let accept = |what, it: Option<Raw>| it.map(|it| incoming::update(graph, what, it)).transpose();
    let (input, update) =
        (accept("`input`", request.input)?, accept("`command.update`", asked.update)?);
    if input.is_some() && (update.is_some() || asked.resume.is_some()) {
        return Err(Refusal::invalid("a run takes `input` or `command`, not both"));
    }
    let mut command = Command::new(input.map_or(Action::Resume, Action::Input));
    (command.from, command.with_update) = (from.map(Place::Step), update);
    (command.settings, command.context) = (settings, context);
    Ok((command, asked.resume))
}

/// The host checks whose thread it is too, but only after another run may have been interrupted.
fn check(hub: &Hub, found: &Listing, graph: &str, has_input: bool) -> Reply<()> {
    let Listing { id, summary, .. } = found;
    if summary::is_temporary(summary) {
        return Err(Refusal::not_found(format_args!("thread {id:?} beyond its one run")));
    }
    if summary.graph.is_empty() && !has_input {
        return Err(Refusal::invalid("the thread has no step to go on from; send `input`"));
    }
    if !summary.graph.is_empty() && !hub.host.graphs_of(summary).contains(&graph) {
        hub.graph_of(found)?;
    }
    Ok(())
}

/// A branch asks its questions anew.
async fn open_questions(graph: &Graph, thread: &str, from: Option<Place>) -> Reply<Vec<Question>> {
    let thread = graph.thread(thread);
    if from.is_some() && thread.timeline().try_next().await?.map(|it| Place::Step(it.step)) != from
    {
        return Ok(Vec::new());
    }
    Ok(thread.questions().await?)
}

/// `command.resume` is a map from questions' ids to answers, or the answer to the only question.
fn address(resume: Value, open: &[Question]) -> Reply<Vec<(String, Payload)>> {
    let is_id = |key: &String| key.len() == 32 && key.bytes().all(|it| it.is_ascii_hexdigit());
    let not_open = |message: String| Err(Refusal::conflict(ErrorKind::NotOpen, message));
    match (resume, open) {
        (_, []) => not_open(
            "no question is open; a run with no `input` and no `command` asks those of a fork anew"
                .to_owned(),
        ),
        (Value::Object(answers), _) if !answers.is_empty() && answers.keys().all(is_id) => {
            match answers.keys().find(|id| open.iter().all(|question| question.id != **id)) {
                Some(id) => not_open(format!("the question {id} is not open")),
                None => answers.into_iter().map(|(id, it)| Ok((id, json::payload(&it)?))).collect(),
            }
        }
        (answer, [only]) => Ok(vec![(only.id.clone(), json::payload(&answer)?)]),
        _ => Err(Refusal::invalid(format_args!(
            "{} questions are open, so `command.resume` must be a map from their ids to answers",
            open.len()
        ))),
    }
}

async fn send(
    hub: &Hub,
    graph: &str,
    thread: &str,
    mut command: Command<Raw>,
    strategy: Strategy,
) -> Reply<Call> {
    command.if_unfinished = match strategy {
        Strategy::Reject => IfUnfinished::Supersede,
        Strategy::Interrupt => IfUnfinished::Abandon,
        Strategy::Enqueue => IfUnfinished::Queue,
    };
    let has_input = matches!(command.action, Action::Input(_));
    if strategy == Strategy::Reject && has_input {
        // A run whose process has died or shut down is about to be taken up.
        let thread = thread.to_owned();
        command = command.only_if(move |summary| match summary.status {
            Status::Running => Err(threads::busy(&thread)),
            _ => Ok(()),
        });
    }
    let mut interrupts = if strategy == Strategy::Interrupt { MAX_INTERRUPTS } else { 0 };
    loop {
        let error =
            match hub.when_free(thread, || hub.host.start(graph, thread, command.clone())).await {
                Ok(call) => return Ok(call),
                Err(error) => error,
            };
        match error.kind() {
            ErrorKind::Busy if interrupts > 0 => {
                interrupts -= 1;
                if !interrupt(hub, graph, thread, command.from).await? {
                    interrupts = 0;
                }
            }
            ErrorKind::Unfinished if has_input => {
                return Err(unfinished(hub, graph, thread, error).await);
            }
            _ => return Err(error.into()),
        }
    }
}

/// Cancels the run that is going on, and says whether there was one. A request that is going to be
/// refused must not cost that run its step.
async fn interrupt(hub: &Hub, graph: &str, id: &str, from: Option<Place>) -> Reply<bool> {
    let (found, thread) = (hub.find(id).await?, hub.host.thread(id));
    if !found.summary.graph.is_empty() && !hub.host.graphs_of(&found.summary).contains(&graph) {
        let message =
            format!("the graph {:?} has not finished this thread", hub.graph_of(&found)?.0);
        return Err(Refusal::conflict(ErrorKind::Unfinished, message));
    }
    if let Some(Place::Step(step)) = from
        && thread.timeline_from(step).try_next().await?.is_none_or(|it| it.step != step)
    {
        return Err(threads::missing_step(id, step));
    }
    let latest = thread.calls().try_filter(|call| ready(call.run.is_some())).try_next().await?;
    let Some(running) = latest.filter(|call| call.status == RunStatus::Running) else {
        return Ok(false);
    };
    match hub.host.cancel(&thread, running.id).await {
        Err(error) if error.kind() != ErrorKind::NotOpen => Err(error.into()),
        _ => Ok(true),
    }
}

/// The engine's advice is for a program, unless the thread is another graph's.
async fn unfinished(hub: &Hub, graph: &str, thread: &str, error: Error) -> Refusal {
    match hub.find(thread).await {
        Ok(found) if hub.host.graphs_of(&found.summary).contains(&graph) => Refusal::conflict(
            ErrorKind::Unfinished,
            "the thread is paused or has an open question, so it takes no new input; answer with \
             `command.resume`, go on with no `input`, or use the `multitask_strategy` \"enqueue\" \
             or \"interrupt\"",
        ),
        _ => error.into(),
    }
}
