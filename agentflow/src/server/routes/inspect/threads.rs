//! Threads for a page to show. What a request costs follows its page, and not what is stored.

use super::views::{ChangeView, QuestionView, SnapshotView};
use crate::{
    checkpoint::{self, Filter, Listing, Status},
    server::{
        Hub,
        catalog::Found,
        extract::{Body, Path, Query},
        json::Raw,
        refusal::{Fault, Reply},
        routes::{Shared, page::Page, search::AT_ONCE, sse},
        wire::{Flag, Metadata, NoQuery, Timestamp, run::RunView},
    },
};
use axum::{Json, body::Bytes, extract::State, http::StatusCode, response::Response};
use futures_util::{StreamExt, TryStreamExt, stream};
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
    /// `None` if its graph is not served here.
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
    fn new(hub: &Hub, found: &Found) -> Self {
        let summary = found.summary.as_ref();
        Self {
            id: found.id.clone(),
            graph: hub.graph_of(found).ok().map(|(name, _)| name.to_owned()),
            status: summary.map(|it| it.status),
            since: summary.map_or_else(|| found.created_at(), |it| Timestamp(it.since)),
            wake_at: summary.and_then(|it| it.wake_at).map(Timestamp),
            awaits_signal: summary.is_some_and(|it| it.awaits_signal),
            metadata: found.record.as_ref().map(|it| it.metadata.clone()).unwrap_or_default(),
            questions: None,
            error: None,
        }
    }

    async fn listed(hub: &Hub, Listing { id, summary }: Listing, questions: Flag) -> Reply<Self> {
        let found = Found { record: hub.catalog.record(&id).await?, id, summary: Some(summary) };
        let mut row = Self::new(hub, &found);
        if questions == Flag::Yes && row.status != Some(Status::Done) {
            match async { hub.graph_of(&found)?.1.snapshot(&found.id, None).await }.await {
                Ok(it) => row.questions = Some(it.questions.into_iter().map(Into::into).collect()),
                Err(refusal) => row.error = Some(refusal.fault),
            }
        }
        Ok(row)
    }
}

pub async fn list(State(hub): Shared, Query(list): Query<List>) -> Reply<Json<Threads>> {
    let page = page(&hub, list.limit)?;
    let filter = list.status.map_or(Filter::All, Filter::Status);
    let after = list.after.filter(|after| !after.is_empty());
    let query = checkpoint::Query { filter, after, limit: page.limit + 1 };
    let mut listings = hub.catalog.list(&query).await?;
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
    let (mut snapshot, mut run) = (None, None);
    if found.summary.is_some() || step.is_some() {
        snapshot = Some(hub.graph_of(&found)?.1.snapshot(&id, step).await?.into());
    }
    if let Some(latest) = hub.catalog.latest_run(&id).await? {
        run = Some(hub.as_it_stands(&id, latest).await?.view(&id));
    }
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
    if found.summary.is_some() {
        let timeline = hub.graph_of(&found)?.1.timeline(&id, span.from.unwrap_or(u64::MAX));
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
    let events = hub.followers.follow(&id).take_until(hub.abort.clone().cancelled_owned());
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
    hub.graph_of(&found)?.1.signal(&id, &key, value).await?;
    Ok(StatusCode::ACCEPTED)
}
