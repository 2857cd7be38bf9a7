//! Making, reading, copying and deleting threads.

use super::Shared;
use crate::{
    ErrorKind,
    checkpoint::{Listing, Status, Summary},
    host::GRAPH_LABEL,
    server::{
        Hub,
        extract::{Body, Path, Query},
        json::Raw,
        refusal::{Fault, Refusal, Reply},
        threads::{self, summary},
        wire::{
            Metadata, NoQuery, Timestamp, Unsupported,
            state::{Interrupt, ThreadState},
        },
    },
};
use axum::{Json, extract::State, http::StatusCode};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ThreadStatus {
    Busy,
    Error,
    Idle,
    Interrupted,
}

impl ThreadStatus {
    pub fn of(status: Status) -> Self {
        match status {
            Status::Running => Self::Busy,
            Status::Paused | Status::Stopped => Self::Interrupted,
            Status::Failed => Self::Error,
            Status::Done => Self::Idle,
        }
    }

    pub fn statuses(self) -> impl Iterator<Item = Status> {
        Status::ALL.into_iter().filter(move |&status| Self::of(status) == self)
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
pub fn metadata(hub: &Hub, summary: &Summary) -> Metadata {
    let metadata = summary::metadata(summary);
    let has_graph = !summary.graph.is_empty() || summary.labels.contains_key(GRAPH_LABEL);
    match hub.host.graph_of(summary) {
        Ok(graph) if has_graph => metadata.with_graph(graph),
        _ => metadata,
    }
}

impl ThreadView {
    pub fn without_state(hub: &Hub, found: &Listing) -> Self {
        Self {
            thread_id: found.id.clone(),
            created_at: summary::created_at(&found.summary),
            updated_at: summary::updated_at(&found.summary),
            metadata: metadata(hub, &found.summary),
            status: ThreadStatus::of(found.summary.status),
            values: None,
            interrupts: BTreeMap::new(),
            error: None,
        }
    }

    /// One thread that does not open must not break a list, so that is no refusal.
    pub async fn new(hub: &Hub, found: &Listing) -> Self {
        let view = Self::without_state(hub, found);
        match hub.snapshot(found, None).await {
            Ok(None) => view,
            Ok(Some(snapshot)) => {
                let ThreadState { values, tasks, .. } = ThreadState::new(&found.id, snapshot);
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
    let id = threads::new_id(create.thread_id)?;
    let mut amendment = summary::with_metadata(None, &create.metadata)?;
    if let Some(name) = create.metadata.graph() {
        hub.host.graph(name)?;
        amendment = amendment.label(GRAPH_LABEL, name);
    }
    let may_exist = create.if_exists == Some(IfExists::DoNothing);
    match hub.create(&id, &amendment).await {
        Err(error) if may_exist && error.kind() == ErrorKind::AlreadyExists => {}
        created => created?,
    }
    Ok(Json(ThreadView::new(&hub, &hub.find(&id).await?).await))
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
    summary::metadata(&found.summary).merged(patch.metadata.clone()).map_err(Refusal::invalid)?;
    let amendment = summary::with_metadata(Some(&found.summary), &patch.metadata)?;
    found.summary = match hub.host.thread(&id).amend(amendment).await {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(threads::missing(&id)),
        amended => amended?,
    };
    Ok(Json(ThreadView::new(&hub, &found).await))
}

pub async fn delete(
    State(hub): Shared,
    Path(id): Path<String>,
    _: Query<NoQuery>,
) -> Reply<StatusCode> {
    hub.find_ours(&id).await?;
    let thread = hub.host.thread(&id);
    hub.when_free(&id, || thread.delete()).await?;
    hub.migration.forget(&id).await?;
    hub.runs.forget_deleted(|live| live.thread == id);
    Ok(StatusCode::NO_CONTENT)
}

pub async fn copy(
    State(hub): Shared,
    Path(id): Path<String>,
    _: Body<NoQuery>,
) -> Reply<Json<ThreadView>> {
    let source = hub.find_ours(&id).await?;
    let latest = hub.host.thread(&id).timeline().try_next().await?;
    let copy = hub.fork(&source, latest.map(|change| change.step), None).await?;
    Ok(Json(ThreadView::new(&hub, &copy).await))
}
