use super::Shared;
use crate::{
    checkpoint::{Filter, Query},
    server::{
        meters,
        refusal::{Refusal, Reply},
    },
};
use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};
use serde::Serialize;
use std::time::Duration;

/// How long the checkpointer may take to show that it works.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize)]
pub struct Health {
    ok: bool,
}

/// Anyone may ask, so it does not say what is wrong.
pub async fn ok(State(hub): Shared) -> (StatusCode, Json<Health>) {
    let query = Query { filter: Filter::All, after: None, limit: 1 };
    let ok = !hub.shutdown.is_cancelled()
        && matches!(tokio::time::timeout(PATIENCE, hub.catalog.list(&query)).await, Ok(Ok(_)));
    (if ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(Health { ok }))
}

pub async fn metrics(State(hub): Shared) -> Reply<impl IntoResponse> {
    let Some(render) = &hub.meters.render else {
        return Err(Refusal::not_found("recorder of metrics; give one to `Server::metrics`"));
    };
    // The other metrics matter most when storage is down.
    if !matches!(tokio::time::timeout(PATIENCE, meters::count_threads(&hub)).await, Ok(Ok(()))) {
        tracing::warn!("cannot count the threads");
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], render()))
}
