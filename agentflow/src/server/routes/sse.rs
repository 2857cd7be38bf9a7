//! A response of server-sent events that are encoded already, once for all their readers.

use crate::server::Limits;
use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};
use std::{convert::Infallible, time::Duration};

/// `items`, with `beat` put in whenever none has come for a while. Proxies and clients close a
/// silent connection, and only a write finds out that a client is gone.
pub fn with_heartbeat<T: Clone + Send>(
    items: impl Stream<Item = T> + Send + 'static,
    every: Duration,
    beat: T,
) -> impl Stream<Item = T> + Send {
    stream::unfold((items.boxed(), beat), move |(mut items, beat)| async move {
        let next = tokio::time::timeout(every, items.next()).await;
        Some((next.unwrap_or_else(|_| Some(beat.clone()))?, (items, beat)))
    })
}

pub fn respond(limits: &Limits, events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let events = with_heartbeat(events, limits.heartbeat, Bytes::from_static(b": heartbeat\n\n"));
    let headers =
        [(header::CONTENT_TYPE.as_str(), "text/event-stream"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
}
