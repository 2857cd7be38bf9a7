//! A response of server-sent events that are encoded already, once for all their readers.

use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};
use std::{convert::Infallible, time::Duration};

/// How long a stream may be silent. Proxies close idle connections, and only a write finds out
/// that a client is gone.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub fn respond(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let beating = stream::unfold(events.boxed(), async |mut events| {
        let next = tokio::time::timeout(HEARTBEAT, events.next()).await;
        let event = next.unwrap_or(Some(Bytes::from_static(b": heartbeat\n\n")))?;
        Some((Ok::<_, Infallible>(event), events))
    });
    let headers =
        [(header::CONTENT_TYPE.as_str(), "text/event-stream"), ("x-accel-buffering", "no")];
    (headers, Body::from_stream(beating)).into_response()
}
