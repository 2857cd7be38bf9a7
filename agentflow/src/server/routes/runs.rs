//! Starting, listing and cancelling runs.

use super::{Shared, joins, page::Page, sse};
use crate::{
    CallId,
    server::{
        Hub,
        extract::{Body, Path, Query},
        json::Raw,
        refusal::{Refusal, Reply},
        runs::{self, feed, leash::Leash, outcome},
        threads::{busy, summary},
        wire::{
            Flag, NoQuery,
            request::{OnDisconnect, RunRequest},
            run::{Run, RunStatus, RunView},
        },
    },
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, TryStreamExt, future::ready, stream};
use serde::Deserialize;
use std::sync::Arc;

/// The routes under `/runs` have no thread.
#[derive(Deserialize)]
pub struct Target {
    thread: Option<String>,
}

async fn start(hub: &Arc<Hub>, target: Target, request: RunRequest) -> Reply<(Run, Leash)> {
    let cancels = request.on_disconnect == Some(OnDisconnect::Cancel);
    let hub = hub.clone();
    // In a task, so that the leash is made, and dropped, even if the client leaves meanwhile.
    let starting = tokio::spawn(async move {
        let run = runs::start(&hub, target.thread, request).await?;
        let leash = Leash::new(&hub, &run.thread, run.call.id, cancels);
        Reply::Ok((run, leash))
    });
    starting.await.map_err(|why| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "Panic", why))?
}

pub async fn create(
    State(hub): Shared,
    Path(target): Path<Target>,
    Body(request): Body<RunRequest>,
) -> Reply<Response> {
    if request.on_disconnect == Some(OnDisconnect::Cancel) {
        return Err(Refusal::invalid("a background run has no connection for `on_disconnect`"));
    }
    let run = runs::start(&hub, target.thread, request).await?;
    let headers = [(header::CONTENT_LOCATION, joins::location(&run.thread, run.call.id))];
    Ok((headers, Json(run.view())).into_response())
}

pub async fn stream(
    State(hub): Shared,
    Path(target): Path<Target>,
    Body(request): Body<RunRequest>,
) -> Reply<Response> {
    let (run, leash) = start(&hub, target, request).await?;
    let is_here = hub.runs.find(&run.thread, run.call.id).is_some();
    let mut events = outcome::events(&hub, &run.thread, run.call.id, None, Vec::new());
    if !is_here {
        // It is queued, and its client needs its id now, wherever it will run.
        let first = stream::iter([feed::event("metadata", &run.introduction()?)]);
        events = first.chain(events.filter(|it| ready(!feed::is_named(it, "metadata")))).boxed();
    }
    let run = joins::location(&run.thread, run.call.id);
    let headers = [(header::LOCATION, format!("{run}/stream")), (header::CONTENT_LOCATION, run)];
    Ok((headers, sse::respond(&hub.limits, leash.around(events))).into_response())
}

pub async fn wait(
    State(hub): Shared,
    Path(target): Path<Target>,
    Body(mut request): Body<RunRequest>,
) -> Reply<Response> {
    request.await_result();
    let (Run { thread, call, .. }, leash) = start(&hub, target, request).await?;
    let (heartbeat, run) = (hub.limits.heartbeat, joins::location(&thread, call.id));
    let result = leash.during(async move { hub.result(&thread, call.id).await });
    Ok(joins::respond_when_ready(heartbeat, run, Box::pin(result)).await)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct List {
    limit: Option<usize>,
    offset: Option<usize>,
    status: Option<RunStatus>,
}

pub async fn list(
    State(hub): Shared,
    Path(thread): Path<String>,
    Query(list): Query<List>,
) -> Reply<Json<Vec<Raw>>> {
    let page = Page::new(&hub.limits, list.limit, list.offset)?;
    let found = hub.find(&thread).await?;
    let runs = (hub.runs_of(&found))
        .try_filter(|run| ready(list.status.is_none_or(|status| status == run.status())))
        .map_ok(Run::view)
        .boxed();
    page.of(runs).await.map(Json)
}

pub async fn get(
    State(hub): Shared,
    Path((thread, id)): Path<(String, CallId)>,
    _: Query<NoQuery>,
) -> Reply<Json<RunView>> {
    Ok(Json(hub.find_run(&hub.find(&thread).await?, id).await?.view()))
}

pub async fn delete(
    State(hub): Shared,
    Path((thread, id)): Path<(String, CallId)>,
    _: Query<NoQuery>,
) -> Reply<StatusCode> {
    let found = hub.find_ours(&thread).await?;
    if hub.find_run(&found, id).await?.call.ended_at.is_none() {
        return Err(busy(&thread).into());
    }
    hub.host.thread(&thread).amend(summary::without_run(&found.summary, id)?).await?;
    hub.runs.forget_deleted(|live| live.id == id);
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// The response always waits, so that a cancel which was acknowledged survives a crash.
    #[serde(rename = "wait")]
    _wait: Option<Flag>,
    #[serde(rename = "action")]
    _action: Option<CancelAction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum CancelAction {
    Interrupt,
}

pub async fn cancel(
    State(hub): Shared,
    Path((thread, id)): Path<(String, CallId)>,
    _: Query<Cancel>,
) -> Reply<StatusCode> {
    hub.find_run(&hub.find_ours(&thread).await?, id).await?;
    hub.host.cancel(&hub.host.thread(&thread), id).await?;
    Ok(StatusCode::NO_CONTENT)
}
