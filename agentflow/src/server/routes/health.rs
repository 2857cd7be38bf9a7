use super::Shared;
use crate::{
    checkpoint::Status,
    server::{
        Hub, meters,
        refusal::{Refusal, Reply},
    },
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use futures_util::TryStreamExt;
use serde::Serialize;
use std::time::{Duration, Instant};

/// How long the checkpointer may take to show that it works.
const PATIENCE: Duration = Duration::from_secs(3);

/// How long a count of the threads is good for. It takes a scan.
const COUNT_EVERY: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub struct Health {
    ok: bool,
}

/// Anyone may ask, so it does not say what is wrong.
pub async fn ok(State(hub): Shared) -> (StatusCode, Json<Health>) {
    let ok = !hub.host.is_shutting_down()
        && matches!(tokio::time::timeout(PATIENCE, hub.host.threads().limit(1)).await, Ok(Ok(_)));
    (if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(Health { ok }))
}

pub async fn metrics(State(hub): Shared) -> Reply<impl IntoResponse> {
    let Some(render) = &hub.meters.render else {
        return Err(Refusal::not_found("recorder of metrics; give one to `Server::metrics`"));
    };
    // The other metrics matter most when storage is down.
    if !matches!(tokio::time::timeout(PATIENCE, count_threads(&hub)).await, Ok(Ok(()))) {
        tracing::warn!("cannot count the threads");
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], render()))
}

async fn count_threads(hub: &Hub) -> Reply<()> {
    let mut counted_at = hub.meters.counted_at.lock().await;
    if counted_at.is_some_and(|at| at.elapsed() < COUNT_EVERY) {
        return Ok(());
    }
    for status in Status::ALL {
        let listings = hub.host.threads().status(status).stream();
        meters::threads_counted(
            status,
            listings.try_fold(0, async |count, _| Ok(count + 1)).await?,
        );
    }
    *counted_at = Some(Instant::now());
    Ok(())
}
