//! A thread's state: now, at a checkpoint, through its history, and changed.

use super::{
    Shared,
    page::{Page, select},
};
use crate::server::{
    Hub,
    catalog::Found,
    extract::{Body, Path, Query},
    hosted::Edit,
    json::{self, Raw},
    refusal::{Refusal, Reply},
    wire::{
        Unsupported,
        request::position,
        state::{Checkpoint, CheckpointRef, Step, ThreadState},
    },
};
use axum::{Json, extract::State};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

pub async fn load(hub: &Hub, found: &Found, step: Option<u64>) -> Reply<ThreadState> {
    if found.summary.is_none() && step.is_none() {
        return Ok(ThreadState::empty(&found.id));
    }
    Ok(ThreadState::new(&found.id, hub.graph_of(found)?.1.snapshot(&found.id, step).await?))
}

pub async fn latest_step(hub: &Hub, found: &Found) -> Reply<Option<u64>> {
    if found.summary.is_none() {
        return Ok(None);
    }
    let latest = hub.graph_of(found)?.1.timeline(&found.id, u64::MAX).try_next().await?;
    Ok(latest.map(|change| change.step))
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
    let from = before.unwrap_or(u64::MAX).checked_sub(1).filter(|_| found.summary.is_some());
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
    let (_, graph) = hub.graph_of(&found)?;
    let has_values = update.values.is_some();
    let values = update.values.unwrap_or_else(json::empty_object);
    let values = graph.accept("`values`", values)?;
    let edit = match update.as_node.as_deref() {
        Some("__end__") if has_values => {
            return Err(Refusal::invalid("`__end__` takes no `values`"));
        }
        Some("__end__") => Edit::Abandon,
        as_node => {
            as_node.map(|node| position(graph.topology(), node)).transpose()?;
            Edit::Update { values: &values, as_node }
        }
    };
    hub.expect_free(&thread).await?;
    if let Some(step) = step
        && latest_step(&hub, &found).await? != Some(step)
    {
        graph.edit(&thread, Edit::Rewind(step)).await?;
    }
    graph.edit(&thread, edit).await?;
    let step = graph.timeline(&thread, u64::MAX).try_next().await?.map(|change| change.step);
    let [checkpoint, configurable] = [step; 2].map(|step| Checkpoint::new(&thread, step));
    Ok(Json(Updated { checkpoint, configurable }))
}
