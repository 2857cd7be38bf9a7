//! The table of routes, and the layers around it.

mod assistants;
mod filter;
mod health;
mod inspect;
mod joins;
mod page;
mod runs;
mod search;
mod sse;
mod state;
mod store;
mod threads;

use super::{
    Auth, Hub,
    guard::{self, Guard},
    inspector, meters,
    refusal::Refusal,
};
use axum::{
    Router,
    http::{Method, StatusCode, Uri},
    middleware::{from_fn, from_fn_with_state},
    routing::{get, post},
};
use std::sync::Arc;

type Shared = axum::extract::State<Arc<Hub>>;

pub fn router(hub: &Arc<Hub>, guard: Guard, auth: Option<Auth>) -> Router {
    let guard = Arc::new(guard);
    let mut private = Router::new()
        .merge(langgraph())
        .merge(own())
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            unsupported(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        })
        .fallback(async |method: Method, uri: Uri| {
            unsupported(StatusCode::NOT_FOUND, &method, &uri)
        })
        .with_state(hub.clone())
        .layer(from_fn_with_state(guard.clone(), guard::check_token));
    if let Some(auth) = auth {
        private = auth(private);
    }
    let private = private.layer(from_fn_with_state(guard.clone(), guard::check_caller));
    public(hub).merge(private).layer(guard.cors()).layer(from_fn(meters::count_request))
}

/// What anyone may have, with no token and under any name. It must hold nothing of the users'.
fn public(hub: &Arc<Hub>) -> Router {
    Router::new().route("/ok", get(health::ok)).with_state(hub.clone()).merge(inspector::routes())
}

fn langgraph() -> Router<Arc<Hub>> {
    Router::new()
        .route("/assistants/search", post(assistants::search))
        .route("/assistants/{graph}", get(assistants::get))
        .route("/assistants/{graph}/graph", get(assistants::drawing))
        .route("/threads", post(threads::create))
        .route("/threads/search", post(search::search))
        .route("/threads/count", post(search::count))
        .route("/threads/{thread}", get(threads::get).patch(threads::patch).delete(threads::delete))
        .route("/threads/{thread}/copy", post(threads::copy))
        .route("/threads/{thread}/state", get(state::latest).post(state::update))
        .route("/threads/{thread}/state/checkpoint", post(state::at_checkpoint))
        .route("/threads/{thread}/state/{checkpoint}", get(state::at_id))
        .route("/threads/{thread}/history", post(state::history))
        .route("/threads/{thread}/runs", get(runs::list).post(runs::create))
        .route("/threads/{thread}/runs/stream", post(runs::stream))
        .route("/threads/{thread}/runs/wait", post(runs::wait))
        .route("/threads/{thread}/runs/{run}", get(runs::get).delete(runs::delete))
        .route("/threads/{thread}/runs/{run}/cancel", post(runs::cancel))
        .route("/threads/{thread}/runs/{run}/join", get(joins::join))
        .route("/threads/{thread}/runs/{run}/stream", get(joins::stream))
        .route("/runs", post(runs::create))
        .route("/runs/stream", post(runs::stream))
        .route("/runs/wait", post(runs::wait))
        .route("/store/items", get(store::get).put(store::put).delete(store::delete))
        .route("/store/items/search", post(store::search))
        .route("/store/namespaces", post(store::namespaces))
}

fn own() -> Router<Arc<Hub>> {
    Router::new()
        .route("/metrics", get(health::metrics))
        .route("/agentflow/graphs", get(inspect::graphs::list))
        .route("/agentflow/threads", get(inspect::threads::list))
        .route("/agentflow/threads/{thread}", get(inspect::threads::snapshot))
        .route("/agentflow/threads/{thread}/timeline", get(inspect::threads::timeline))
        .route("/agentflow/threads/{thread}/events", get(inspect::threads::events))
        .route("/agentflow/threads/{thread}/fork", post(inspect::threads::fork))
        .route("/agentflow/threads/{thread}/signals", post(inspect::threads::signal))
}

fn unsupported(status: StatusCode, method: &Method, uri: &Uri) -> Refusal {
    Refusal::new(status, "Unsupported", format_args!("`{method} {}` is not supported", uri.path()))
}
