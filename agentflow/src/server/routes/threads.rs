//! Making, reading, copying and deleting threads.

use super::{Shared, state::latest_step};
use crate::{
    checkpoint::Status,
    server::{
        Hub,
        catalog::{Found, ThreadRecord},
        directory::{already_exists, expect_reachable},
        extract::{Body, Path, Query},
        json::Raw,
        refusal::{Fault, Refusal, Reply},
        wire::{
            Metadata, NoQuery, Timestamp, Unsupported,
            state::{Interrupt, ThreadState},
        },
    },
};
use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use uuid::Uuid;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadStatus {
    Busy,
    Error,
    Idle,
    Interrupted,
}

impl ThreadStatus {
    pub fn of(found: &Found) -> Self {
        match found.summary.as_ref().map(|summary| summary.status) {
            Some(Status::Running) => Self::Busy,
            Some(Status::Paused | Status::Stopped) => Self::Interrupted,
            Some(Status::Failed) => Self::Error,
            Some(Status::Done) | None => Self::Idle,
        }
    }
}

#[derive(Serialize)]
pub struct ThreadView {
    thread_id: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    metadata: Metadata,
    status: ThreadStatus,
    values: Option<Raw>,
    /// By the id of the task that asks.
    interrupts: BTreeMap<String, Vec<Interrupt>>,
    /// Why the state does not open.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
}

/// What the client attached, and the thread's graph.
pub fn metadata(hub: &Hub, found: &Found) -> Metadata {
    let record = found.record.as_ref();
    let metadata = record.map(|record| record.metadata.clone()).unwrap_or_default();
    let has_graph = found.summary.is_some() || record.is_some_and(|it| it.graph.is_some());
    match hub.graph_of(found) {
        Ok((graph, _)) if has_graph => metadata.with_graph(graph),
        _ => metadata,
    }
}

impl ThreadView {
    pub fn without_state(hub: &Hub, found: &Found) -> Self {
        Self {
            thread_id: found.id.clone(),
            created_at: found.created_at(),
            updated_at: found.updated_at(),
            metadata: metadata(hub, found),
            status: ThreadStatus::of(found),
            values: None,
            interrupts: BTreeMap::new(),
            error: None,
        }
    }

    /// One thread that does not open must not break a list, so that is no refusal.
    pub async fn new(hub: &Hub, found: &Found) -> Self {
        let view = Self::without_state(hub, found);
        if found.summary.is_none() {
            return view;
        }
        match super::state::load(hub, found, None).await {
            Ok(ThreadState { values, tasks, .. }) => {
                let asking = tasks.into_iter().filter(|task| !task.interrupts.is_empty());
                let interrupts = asking.map(|task| (task.id, task.interrupts)).collect();
                Self { values: Some(values), interrupts, ..view }
            }
            Err(refusal) => Self { error: Some(refusal.fault), ..view },
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Create {
    thread_id: Option<String>,
    #[serde(default)]
    metadata: Metadata,
    if_exists: Option<IfExists>,
    #[serde(default, rename = "ttl")]
    _ttl: Unsupported,
    #[serde(default, rename = "supersteps")]
    _supersteps: Unsupported,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum IfExists {
    Raise,
    DoNothing,
}

pub async fn create(State(hub): Shared, Body(create): Body<Create>) -> Reply<Json<ThreadView>> {
    let id = create.thread_id.unwrap_or_else(|| Uuid::now_v7().to_string());
    expect_reachable(&id)?;
    let graph = create.metadata.graph();
    graph.map(|name| hub.graph(name)).transpose()?;
    let record = ThreadRecord::new(graph, create.metadata.clone());
    let found =
        if hub.catalog.summary(&id).await?.is_none() && hub.catalog.create(&id, &record).await? {
            Found { id, record: Some(record), summary: None }
        } else if create.if_exists == Some(IfExists::DoNothing) {
            hub.find(&id).await?
        } else {
            return Err(already_exists(&id));
        };
    Ok(Json(ThreadView::new(&hub, &found).await))
}

pub async fn get(
    State(hub): Shared,
    Path(id): Path<String>,
    _: Query<NoQuery>,
) -> Reply<Json<ThreadView>> {
    Ok(Json(ThreadView::new(&hub, &hub.find(&id).await?).await))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    #[serde(default)]
    metadata: Metadata,
    #[serde(default, rename = "ttl")]
    _ttl: Unsupported,
}

pub async fn patch(
    State(hub): Shared,
    Path(id): Path<String>,
    Body(patch): Body<Patch>,
) -> Reply<Json<ThreadView>> {
    let mut found = hub.find_ours(&id).await?;
    let merge = |record: ThreadRecord| {
        let metadata = record.metadata.merged(patch.metadata.clone()).map_err(Refusal::invalid)?;
        Ok(ThreadRecord { metadata, ..record })
    };
    found.record = Some(hub.catalog.amend(&id, merge).await?);
    Ok(Json(ThreadView::new(&hub, &found).await))
}

pub async fn delete(
    State(hub): Shared,
    Path(id): Path<String>,
    _: Query<NoQuery>,
) -> Reply<StatusCode> {
    hub.find_ours(&id).await?;
    hub.expect_free(&id).await?;
    hub.catalog.delete(&id).await?;
    hub.runs.forget_deleted(|live| live.thread == id);
    Ok(StatusCode::NO_CONTENT)
}

pub async fn copy(
    State(hub): Shared,
    Path(id): Path<String>,
    _: Body<NoQuery>,
) -> Reply<Json<ThreadView>> {
    let source = hub.find(&id).await?;
    let copy = hub.fork(&source, latest_step(&hub, &source).await?, None).await?;
    Ok(Json(ThreadView::new(&hub, &copy).await))
}
