//! Waiting for a run and rejoining its stream, whichever process runs it.

use super::{Shared, sse};
use crate::{
    CallId,
    server::{
        extract::{Path, Query},
        json::Raw,
        refusal::{Refusal, Reply},
        runs::{
            leash::Leash,
            outcome::{self, failure},
        },
        wire::{Flag, run::Mode},
    },
};
use axum::{
    Json,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures_util::{FutureExt, StreamExt, future::BoxFuture};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::IntoDeserializer};
use std::time::Duration;

/// A run's path. Clients put their base URL before it, so it has no prefix that it is nested under.
pub fn location(thread: &str, run: CallId) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    format!("/threads/{}/runs/{run}", utf8_percent_encode(thread, RESERVED))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    #[serde(default)]
    cancel_on_disconnect: Flag,
}

pub async fn join(
    State(hub): Shared,
    Path((thread, id)): Path<(String, CallId)>,
    Query(join): Query<Join>,
) -> Reply<Response> {
    hub.find_run(&hub.find(&thread).await?, id).await?;
    let (heartbeat, run) = (hub.limits.heartbeat, location(&thread, id));
    let leash = Leash::new(&hub, &thread, id, join.cancel_on_disconnect == Flag::Yes);
    let result = leash.during(async move { hub.result(&thread, id).await });
    Ok(respond_when_ready(heartbeat, run, result.boxed()).await)
}

/// Responds with the result of the run at the path `run`. If that takes long, the response begins
/// without it, and sends blank lines meanwhile.
pub async fn respond_when_ready(
    heartbeat: Duration,
    run: String,
    mut result: BoxFuture<'static, Reply<Raw>>,
) -> Response {
    let headers = [(header::LOCATION, format!("{run}/join")), (header::CONTENT_LOCATION, run)];
    if let Ok(result) = tokio::time::timeout(heartbeat, &mut result).await {
        return result.map(|values| (headers, Json(values))).into_response();
    }
    let last = result.map(|result| match result {
        // A body that breaks off makes the client come back, by when a server may have the run.
        Err(refusal) if refusal.status == StatusCode::SERVICE_UNAVAILABLE => None,
        result => result.or_else(|refusal| failure(&refusal.fault)).ok(),
    });
    let last = last.map(|json| json.map(|json| Bytes::from(json.get().to_owned())));
    let body = sse::with_heartbeat(last.into_stream(), heartbeat, Some(Bytes::from_static(b"\n")));
    let body = Body::from_stream(body.map(|bytes| bytes.ok_or("the run is not over")));
    (headers, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

/// The query of a stream, in which `stream_mode` may come several times.
#[derive(Default)]
struct Rejoin {
    modes: Vec<Mode>,
    cancels: bool,
}

impl Rejoin {
    fn read(pairs: Vec<(String, String)>) -> Reply<Self> {
        let mut rejoin = Self::default();
        for (name, value) in pairs.iter().filter(|(_, value)| !value.is_empty()) {
            let text = || IntoDeserializer::<serde::de::value::Error>::into_deserializer(&**value);
            let invalid = |why| Refusal::invalid(format_args!("`{name}`: {why}"));
            match &**name {
                "stream_mode" => rejoin.modes.push(Mode::deserialize(text()).map_err(invalid)?),
                "cancel_on_disconnect" => {
                    rejoin.cancels = Flag::deserialize(text()).map_err(invalid)? == Flag::Yes;
                }
                _ => return Err(Refusal::invalid(format_args!("`{name}` is not supported"))),
            }
        }
        Ok(rejoin)
    }
}

pub async fn stream(
    State(hub): Shared,
    Path((thread, id)): Path<(String, CallId)>,
    Query(pairs): Query<Vec<(String, String)>>,
    headers: HeaderMap,
) -> Reply<Response> {
    let Rejoin { modes, cancels } = Rejoin::read(pairs)?;
    let recorded = hub.find_run(&hub.find(&thread).await?, id).await?.served.settings.modes;
    if let Some(mode) = modes.iter().find(|mode| !recorded.contains(mode)) {
        let mode = mode.name();
        return Err(Refusal::invalid(format_args!(
            "the run was started without the `stream_mode` {mode:?}"
        )));
    }
    let query: String = modes.iter().map(|mode| format!("stream_mode={}&", mode.name())).collect();
    let again = format!("{}/stream?{query}cancel_on_disconnect={cancels}", location(&thread, id));
    let after = headers.get("last-event-id").and_then(|id| id.to_str().ok()).map(str::to_owned);
    let events = outcome::events(&hub, &thread, id, after, modes);
    let events = Leash::new(&hub, &thread, id, cancels).around(events);
    Ok(([(header::LOCATION, again)], sse::respond(&hub.limits, events)).into_response())
}
