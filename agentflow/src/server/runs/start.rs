//! From a request to a run. All that can be refused is checked before the thread is changed.

use super::{Live, pump};
use crate::{
    ErrorKind, PauseReason, Question,
    checkpoint::Status,
    server::{
        Hub,
        catalog::Found,
        directory::expect_reachable,
        hosted::{Begin, Edit, Happening, Hosted},
        json::Raw,
        refusal::{Refusal, Reply},
        wire::{
            request::{IfNotExists, OnCompletion, RunRequest},
            run::Strategy,
        },
    },
};
use futures_util::TryStreamExt;
use serde_json::Value;
use std::sync::Arc;
use uuid::Uuid;

/// What a request asks of its thread, in order.
struct Plan {
    creates: bool,
    step: Option<u64>,
    update: Option<Raw>,
    input: Option<Raw>,
    answer: Option<Value>,
}

/// Starts a run on `thread`, or on one that is made for it.
pub async fn start(
    hub: &Arc<Hub>,
    thread: Option<String>,
    mut request: RunRequest,
) -> Reply<Arc<Live>> {
    let graph = hub.graph(&request.assistant_id)?.clone();
    let mut record = request.record(graph.topology(), thread.as_deref())?;
    record.settings.is_temporary = match (&thread, request.on_completion) {
        (Some(_), Some(OnCompletion::Delete)) => {
            return Err(Refusal::invalid(
                "`on_completion` deletes only for a run without a thread",
            ));
        }
        (thread, choice) => thread.is_none() && choice != Some(OnCompletion::Keep),
    };
    let creates = thread.is_none() || request.if_not_exists == Some(IfNotExists::Create);
    let thread = thread.unwrap_or_else(|| Uuid::now_v7().to_string());
    let step = request.step(&thread)?;
    let command = request.command.unwrap_or_default();
    let checked =
        |what, update: Option<Raw>| update.map(|update| graph.accept(what, update)).transpose();
    let plan = Plan {
        creates,
        step,
        update: checked("`command.update`", command.update)?,
        input: checked("`input`", request.input)?,
        answer: command.resume,
    };
    if plan.input.is_some() && (plan.update.is_some() || plan.answer.is_some()) {
        return Err(Refusal::invalid("a run takes `input` or `command`, not both"));
    }
    if record.settings.strategy == Strategy::Interrupt
        && let Some(other) = hub.runs.on_thread(&thread)
    {
        // A request that is refused must not cost the other run its step.
        check(hub, &*graph, &thread, &record.graph, &plan).await?;
        other.cancel.cancel();
    }
    hub.expect_free(&thread).await?;
    let opening = |hub: Arc<Hub>, graph: Arc<dyn Hosted>, live: Arc<Live>| async move {
        let begin = prepare(&hub, &*graph, &live, plan).await?;
        // Saved first, so that the run keeps its breakpoints whenever it crashes.
        hub.catalog.save_run(&live.thread, &live.record).await?;
        let opened =
            graph.open(&live.thread, begin, &live.record.settings, hub.shutdown.clone()).await;
        match &opened {
            Err(_) if live.record.settings.is_temporary => hub.catalog.delete(&live.thread).await?,
            Err(_) => hub.catalog.delete_run(&live.thread, live.record.id).await?,
            Ok(_) => {}
        }
        opened
    };
    pump::launch(hub, graph, &thread, record, opening).await
}

/// A plan as it applies to its thread.
struct Checked {
    found: Found,
    rewind: Option<u64>,
    answers: Option<Vec<(String, Value)>>,
}

/// Changes nothing. `name` is the one that `graph` is served under.
async fn check(
    hub: &Hub,
    graph: &(dyn Hosted + 'static),
    thread: &str,
    name: &str,
    plan: &Plan,
) -> Reply<Checked> {
    let found = match hub.catalog.look_up(thread).await? {
        Some(found) => found,
        None if plan.creates && plan.input.is_some() && plan.step.is_none() => {
            expect_reachable(thread)?;
            Found::new(thread)
        }
        None => return Err(Found::missing(thread)),
    };
    let status = found.summary.as_ref().map(|summary| summary.status);
    if let Some(status) = status
        && hub.graphs_of(&found).iter().all(|(last, _)| *last != name)
    {
        let (last, _) = hub.graph_of(&found)?;
        if status != Status::Done {
            let message = format_args!("the graph {last:?} has not finished this thread");
            return Err(Refusal::conflict(ErrorKind::Unfinished, message));
        }
    }
    if status.is_none() && plan.input.is_none() {
        return Err(Refusal::invalid("the thread has no step to go on from; send `input`"));
    }
    let (mut rewind, mut questions) = (None, Vec::new());
    if plan.step.is_some() || plan.answer.is_some() {
        let latest = graph.snapshot(thread, None).await?;
        rewind = plan.step.filter(|&step| step != latest.step);
        questions = if rewind.is_none() { latest.questions } else { Vec::new() };
    }
    if let Some(step) = rewind
        && graph.timeline(thread, step).try_next().await?.is_none_or(|it| it.step != step)
    {
        return Err(Refusal::not_found(format_args!("step {step} in the thread {thread:?}")));
    }
    let answers = plan.answer.clone().map(|answer| address(answer, &questions)).transpose()?;
    Ok(Checked { found, rewind, answers })
}

async fn prepare(
    hub: &Hub,
    graph: &(dyn Hosted + 'static),
    live: &Live,
    plan: Plan,
) -> Reply<Begin> {
    let (thread, name) = (&*live.thread, &*live.record.graph);
    let Checked { found, rewind, answers } = check(hub, graph, thread, name, &plan).await?;
    let mut status = found.summary.as_ref().map(|summary| summary.status);
    if let Some(step) = rewind {
        graph.edit(thread, Edit::Rewind(step)).await?;
        status = Some(Status::Stopped);
    }
    if let Some(values) = &plan.update {
        if let Some(answers) = &answers {
            try_answers(hub, graph, live, answers.clone()).await?;
        }
        graph.edit(thread, Edit::Update { values, as_node: None }).await?;
    }
    if plan.input.is_some() {
        make_way(graph, live, status).await?;
    }
    hub.catalog.bind(found, name).await?;
    Ok(plan.input.map(Begin::Input).or(answers.map(Begin::Answers)).unwrap_or(Begin::Resume))
}

/// An update must not be stored beside an answer that is refused: the retry would fold it in again.
async fn try_answers(
    hub: &Hub,
    graph: &dyn Hosted,
    live: &Live,
    answers: Vec<(String, Value)>,
) -> Reply<()> {
    let (trial, settings) = (Begin::Trial(answers), &live.record.settings);
    let mut happenings = graph.open(&live.thread, trial, settings, hub.shutdown.clone()).await?;
    while let Some(happening) = happenings.try_next().await? {
        if matches!(happening, Happening::Paused(pause) if pause.reason == PauseReason::Stopped) {
            return Err(Refusal::shutting_down());
        }
    }
    Ok(())
}

/// New input replaces a run that was cancelled or failed, but one that waits only if asked to.
async fn make_way(graph: &dyn Hosted, live: &Live, status: Option<Status>) -> Reply<()> {
    match (status, live.record.settings.strategy) {
        (None | Some(Status::Done), _) => Ok(()),
        (Some(Status::Running), Strategy::Reject) => Err(super::busy(&live.thread)),
        (Some(Status::Paused), Strategy::Reject) => Err(Refusal::conflict(
            ErrorKind::Unfinished,
            "the thread is paused, so it takes no new input; answer with `command.resume`, go on \
             with no `input`, or drop its run with `multitask_strategy: \"interrupt\"`",
        )),
        _ => graph.edit(&live.thread, Edit::Abandon).await,
    }
}

/// `command.resume` is a map from questions' ids to answers, or the answer to the only question.
fn address(resume: Value, open: &[Question]) -> Reply<Vec<(String, Value)>> {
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
                None => Ok(answers.into_iter().collect()),
            }
        }
        (answer, [only]) => Ok(vec![(only.id.clone(), answer)]),
        _ => Err(Refusal::invalid(format_args!(
            "{} questions are open, so `command.resume` must be a map from their ids to answers",
            open.len()
        ))),
    }
}
