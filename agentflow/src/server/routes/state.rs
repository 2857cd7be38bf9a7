//! A thread's state: now, at a checkpoint, through its history, and changed.

use super::{
    Shared,
    page::{Page, select},
};
use crate::{
    Place,
    checkpoint::Listing,
    host::{Action, Command},
    server::{
        Hub,
        extract::{Body, Path, Query},
        json::{self, Raw},
        refusal::{Refusal, Reply},
        wire::{
            Unsupported, incoming,
            request::expect_node,
            state::{Checkpoint, CheckpointRef, Step, ThreadState, step_of},
        },
    },
};
use axum::{Json, extract::State};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

async fn load(hub: &Hub, found: &Listing, step: Option<u64>) -> Reply<ThreadState> {
    Ok(match hub.snapshot(found, step).await? {
        Some(snapshot) => ThreadState::new(&found.id, snapshot),
        None => ThreadState::empty(&found.id),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateQuery {
    #[serde(default, rename = "subgraphs")]
    _subgraphs: Unsupported,
}

pub async fn latest(
    State(hub): Shared,
    Path(thread): Path<String>,
    _: Query<StateQuery>,
) -> Reply<Json<ThreadState>> {
    load(&hub, &hub.find(&thread).await?, None).await.map(Json)
}

pub async fn at_id(
    State(hub): Shared,
    Path((thread, Step(step))): Path<(String, Step)>,
    _: Query<StateQuery>,
) -> Reply<Json<ThreadState>> {
    load(&hub, &hub.find(&thread).await?, Some(step)).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AtCheckpoint {
    checkpoint: Option<CheckpointRef>,
    select: Option<Vec<String>>,
    #[serde(default, rename = "subgraphs")]
    _subgraphs: Unsupported,
}

pub async fn at_checkpoint(
    State(hub): Shared,
    Path(thread): Path<String>,
    Body(at): Body<AtCheckpoint>,
) -> Reply<Json<Raw>> {
    let step = CheckpointRef::step(at.checkpoint.as_ref(), None, &thread)?;
    select(&load(&hub, &hub.find(&thread).await?, step).await?, at.select.as_deref()).map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct History {
    limit: Option<usize>,
    before: Option<Before>,
    checkpoint: Option<CheckpointRef>,
    select: Option<Vec<String>>,
    #[serde(default, rename = "metadata")]
    _metadata: Unsupported,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a checkpoint, its id, or a config with one")]
enum Before {
    Id(Step),
    Config { configurable: CheckpointRef },
    Checkpoint(CheckpointRef),
}

pub async fn history(
    State(hub): Shared,
    Path(thread): Path<String>,
    Body(request): Body<History>,
) -> Reply<Json<Vec<Raw>>> {
    let page = Page::new(&hub.limits, request.limit, None)?;
    let before = match &request.before {
        None => None,
        Some(Before::Id(Step(step))) => Some(*step),
        Some(Before::Config { configurable: checkpoint } | Before::Checkpoint(checkpoint)) => {
            CheckpointRef::step(Some(checkpoint), None, &thread)?
        }
    };
    // A checkpoint with an id asks for that one alone.
    let only = CheckpointRef::step(request.checkpoint.as_ref(), None, &thread)?;
    let found = hub.find(&thread).await?;
    let from =
        before.unwrap_or(u64::MAX).checked_sub(1).filter(|_| !found.summary.graph.is_empty());
    let Some(from) = from else { return Ok(Json(Vec::new())) };
    let snapshots = hub.graph_of(&found)?.1.history(&thread, from.min(only.unwrap_or(from)));
    let states = snapshots
        .try_take_while(|it| std::future::ready(Ok(only.is_none_or(|step| step == it.step))))
        .map(|snapshot| select(&ThreadState::new(&thread, snapshot?), request.select.as_deref()));
    page.of(states).await.map(Json)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    values: Option<Raw>,
    as_node: Option<String>,
    checkpoint: Option<CheckpointRef>,
    checkpoint_id: Option<Step>,
}

#[derive(Serialize)]
pub struct Updated {
    checkpoint: Checkpoint,
    /// The same, where the JavaScript client looks for it.
    configurable: Checkpoint,
}

pub async fn update(
    State(hub): Shared,
    Path(thread): Path<String>,
    Body(update): Body<Update>,
) -> Reply<Json<Updated>> {
    let step = CheckpointRef::step(update.checkpoint.as_ref(), update.checkpoint_id, &thread)?;
    let found = hub.find(&thread).await?;
    let (name, graph) = hub.graph_of(&found)?;
    let has_values = update.values.is_some();
    let values = update.values.unwrap_or_else(json::empty_object);
    let values = incoming::update(graph, "`values`", values)?;
    let mut command = Command::new(match update.as_node {
        Some(node) if node != "__end__" => {
            expect_node(graph.topology(), &node)?;
            Action::UpdateAs(node, values)
        }
        Some(_) if has_values => return Err(Refusal::invalid("`__end__` takes no `values`")),
        Some(_) => Action::Abandon,
        None => Action::Update(values),
    });
    command.from = step.map(Place::Step);
    let edit = || hub.host.edit(name, &thread, command.clone());
    let step = step_of(hub.when_free(&thread, edit).await?);
    let [checkpoint, configurable] = [step; 2].map(|step| Checkpoint::new(&thread, step));
    Ok(Json(Updated { checkpoint, configurable }))
}
