//! Starting, listing and cancelling runs.

use super::{
    Shared,
    joins::{self, Leash},
    page::Page,
    sse,
};
use crate::{
    ErrorKind,
    server::{
        Hub,
        extract::{Body, Path, Query},
        hosted::Edit,
        json::Raw,
        refusal::{Refusal, Reply},
        runs::{self, Ending, Live},
        wire::{
            Flag, NoQuery,
            request::{OnDisconnect, RunRequest},
            run::{RunStatus, RunView},
        },
    },
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, TryStreamExt, future::ready};
use serde::Deserialize;
use std::sync::Arc;
use uuid::Uuid;

/// The routes under `/runs` have no thread.
#[derive(Deserialize)]
pub struct Target {
    thread: Option<String>,
}

async fn start(hub: &Arc<Hub>, target: Target, request: RunRequest) -> Reply<(Arc<Live>, Leash)> {
    let cancels = request.on_disconnect == Some(OnDisconnect::Cancel);
    let hub = hub.clone();
    // In a task, so that the leash is made, and dropped, even if the client leaves meanwhile.
    let starting = tokio::spawn(async move {
        let live = runs::start(&hub, target.thread, request).await?;
        let leash = Leash::new(&live, cancels);
        Reply::Ok((live, leash))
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
    let Live { thread, record, .. } = &*runs::start(&hub, target.thread, request).await?;
    let headers = [(header::CONTENT_LOCATION, joins::location(thread, record.id))];
    Ok((headers, Json(record.clone().view(thread))).into_response())
}

pub async fn stream(
    State(hub): Shared,
    Path(target): Path<Target>,
    Body(request): Body<RunRequest>,
) -> Reply<Response> {
    let (live, leash) = start(&hub, target, request).await?;
    let run = joins::location(&live.thread, live.record.id);
    let headers = [(header::LOCATION, format!("{run}/stream")), (header::CONTENT_LOCATION, run)];
    Ok((headers, sse::respond(&hub.limits, leash.around(live.feed.read(None, Vec::new()))))
        .into_response())
}

pub async fn wait(
    State(hub): Shared,
    Path(target): Path<Target>,
    Body(mut request): Body<RunRequest>,
) -> Reply<Response> {
    request.stream_nothing_by_default();
    let (live, leash) = start(&hub, target, request).await?;
    let (heartbeat, run) = (hub.limits.heartbeat, joins::location(&live.thread, live.record.id));
    let result = async move {
        let _leash = leash;
        joins::result(&hub, &live).await
    };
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
    hub.find(&thread).await?;
    let runs = (hub.catalog.runs(&thread))
        .and_then(|run| hub.as_it_stands(&thread, run))
        .try_filter(|run| ready(list.status.is_none_or(|status| status == run.status)))
        .map_ok(|run| run.view(&thread))
        .boxed();
    page.of(runs).await.map(Json)
}

pub async fn get(
    State(hub): Shared,
    Path((thread, id)): Path<(String, Uuid)>,
    _: Query<NoQuery>,
) -> Reply<Json<RunView>> {
    Ok(Json(hub.find_run(&thread, id).await?.view(&thread)))
}

pub async fn delete(
    State(hub): Shared,
    Path((thread, id)): Path<(String, Uuid)>,
    _: Query<NoQuery>,
) -> Reply<StatusCode> {
    if hub.find_run(&thread, id).await?.status == RunStatus::Running {
        return Err(runs::busy(&thread));
    }
    hub.catalog.delete_run(&thread, id).await?;
    hub.runs.forget_deleted(|live| live.record.id == id);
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
    Path((thread, id)): Path<(String, Uuid)>,
    _: Query<Cancel>,
) -> Reply<StatusCode> {
    let has_ended =
        || Refusal::conflict(ErrorKind::NotOpen, format_args!("the run {id} has ended"));
    if let Some(live) = hub.runs.on_thread(&thread).filter(|live| live.record.id == id) {
        live.cancel.cancel();
        return match live.ending.wait().await {
            Ending::Left(refusal) => Err(refusal.clone()),
            Ending::Cancelled => Ok(StatusCode::NO_CONTENT),
            Ending::Values(..) | Ending::Failed(_) => Err(has_ended()),
        };
    }
    let run = hub.find_run(&thread, id).await?;
    if run.status != RunStatus::Running {
        return Err(has_ended());
    }
    // Its runner has died, or is another process and makes this `Busy`.
    hub.graph(&run.graph)?.edit(&thread, Edit::Stop).await?;
    hub.catalog.save_run(&thread, &run.ended(RunStatus::Interrupted, None)).await?;
    Ok(StatusCode::NO_CONTENT)
}
