//! Threads for a page to show. What a request costs follows its page, and not what is stored.

use super::views::{ChangeView, QuestionView, SnapshotView};
use crate::{
    checkpoint::{Listing, Status},
    server::{
        Hub,
        extract::{Body, Path, Query},
        json::Raw,
        refusal::{Fault, Reply},
        routes::{Shared, page::Page, search::AT_ONCE, sse},
        threads::summary,
        wire::{
            Flag, Metadata, NoQuery, Timestamp,
            run::{Run, RunView},
        },
    },
};
use axum::{Json, body::Bytes, extract::State, http::StatusCode, response::Response};
use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

fn page(hub: &Hub, limit: Option<usize>) -> Reply<Page> {
    Page::new(&hub.limits, limit.or(Some(hub.limits.page_items.min(100))), None)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct List {
    status: Option<Status>,
    after: Option<String>,
    limit: Option<usize>,
    #[serde(default)]
    questions: Flag,
}

#[derive(Serialize)]
pub struct Threads {
    threads: Vec<Raw>,
    /// The `after` of the next page.
    next: Option<String>,
}

#[derive(Serialize)]
pub struct Row {
    id: String,
    /// `None` unless exactly one served graph may have it.
    graph: Option<String>,
    /// `None` before its first step.
    status: Option<Status>,
    since: Timestamp,
    wake_at: Option<Timestamp>,
    awaits_signal: bool,
    metadata: Metadata,
    #[serde(skip_serializing_if = "Option::is_none")]
    questions: Option<Vec<QuestionView>>,
    /// Why its questions cannot be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Fault>,
}

impl Row {
    fn new(hub: &Hub, Listing { id, summary, .. }: &Listing) -> Self {
        Self {
            id: id.clone(),
            graph: hub.host.graph_of(summary).ok().map(str::to_owned),
            status: Some(summary.status).filter(|_| !summary.graph.is_empty()),
            since: Timestamp(summary.since),
            wake_at: summary.wake_at.map(Timestamp),
            awaits_signal: summary.awaits_signal(),
            metadata: summary::metadata(summary),
            questions: None,
            error: None,
        }
    }

    async fn listed(hub: &Hub, found: Listing, questions: Flag) -> Reply<Self> {
        let mut row = Self::new(hub, &found);
        if questions == Flag::Yes && row.status != Some(Status::Done) {
            let open =
                async { Reply::Ok(hub.graph_of(&found)?.1.thread(&found.id).questions().await?) };
            match open.await {
                Ok(open) => row.questions = Some(open.into_iter().map(Into::into).collect()),
                Err(refusal) => row.error = Some(refusal.fault),
            }
        }
        Ok(row)
    }
}

pub async fn list(State(hub): Shared, Query(list): Query<List>) -> Reply<Json<Threads>> {
    let page = page(&hub, list.limit)?;
    let mut threads = hub.host.threads().statuses(list.status);
    if let Some(after) = list.after.filter(|after| !after.is_empty()) {
        threads = threads.after(after);
    }
    let begun =
        hub.listed(threads, page.limit + 1).try_filter(|it| ready(!it.summary.graph.is_empty()));
    let mut listings: Vec<Listing> = begun.take(page.limit + 1).boxed().try_collect().await?;
    let has_more = listings.len() > page.limit;
    listings.truncate(page.limit);
    let next = listings.last().filter(|_| has_more).map(|last| last.id.clone());
    let rows = stream::iter(listings).map(|listing| Row::listed(&hub, listing, list.questions));
    Ok(Json(Threads { threads: page.of(rows.buffered(AT_ONCE)).await?, next }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct At {
    step: Option<u64>,
}

#[derive(Serialize)]
pub struct Opened {
    thread: Row,
    snapshot: Option<SnapshotView>,
    /// Its latest run.
    run: Option<RunView>,
}

pub async fn snapshot(
    State(hub): Shared,
    Path(id): Path<String>,
    Query(At { step }): Query<At>,
) -> Reply<Json<Opened>> {
    let found = hub.find(&id).await?;
    let snapshot = hub.snapshot(&found, step).await?.map(Into::into);
    let mut begun = hub.runs_of(&found).try_filter(|run| ready(run.call.run.is_some())).boxed();
    let run = begun.try_next().await?.map(Run::view);
    Ok(Json(Opened { thread: Row::new(&hub, &found), snapshot, run }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Span {
    from: Option<u64>,
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct Timeline {
    steps: Vec<ChangeView>,
    /// The `from` of the next page.
    next: Option<u64>,
}

pub async fn timeline(
    State(hub): Shared,
    Path(id): Path<String>,
    Query(span): Query<Span>,
) -> Reply<Json<Timeline>> {
    let limit = page(&hub, span.limit)?.limit;
    let found = hub.find(&id).await?;
    let mut changes = Vec::new();
    if !found.summary.graph.is_empty() {
        let timeline =
            hub.graph_of(&found)?.1.thread(&id).timeline_from(span.from.unwrap_or(u64::MAX));
        changes = timeline.take(limit + 1).try_collect().await?;
    }
    let next = changes.get(limit).map(|change| change.step);
    Ok(Json(Timeline { steps: changes.into_iter().take(limit).map(Into::into).collect(), next }))
}

pub async fn events(
    State(hub): Shared,
    Path(id): Path<String>,
    _: Query<NoQuery>,
) -> Reply<Response> {
    hub.find(&id).await?;
    let events = hub.runs.followers.follow(&id).take_until(hub.closed.clone().cancelled_owned());
    // Tells the client that it misses nothing from here on.
    let following = stream::iter([Bytes::from_static(b": following\n\n")]);
    Ok(sse::respond(&hub.limits, following.chain(events)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fork {
    step: u64,
    thread_id: Option<String>,
}

pub async fn fork(
    State(hub): Shared,
    Path(id): Path<String>,
    Body(fork): Body<Fork>,
) -> Reply<Json<Row>> {
    let fork = hub.fork(&hub.find(&id).await?, Some(fork.step), fork.thread_id).await?;
    Ok(Json(Row::new(&hub, &fork)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    key: String,
    #[serde(default)]
    value: Value,
}

pub async fn signal(
    State(hub): Shared,
    Path(id): Path<String>,
    Body(Signal { key, value }): Body<Signal>,
) -> Reply<StatusCode> {
    let found = hub.find(&id).await?;
    hub.graph_of(&found)?.1.thread(&id).signal(&key, value).await?;
    Ok(StatusCode::ACCEPTED)
}
