//! Reads the parts of a request, within the limits, and refuses in JSON.

use super::{
    Hub, json,
    refusal::{Refusal, Reply},
    wire::NoQuery,
};
use axum::{
    extract::{FromRequest, FromRequestParts, Request},
    http::{StatusCode, Uri, header, request::Parts},
};
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use std::sync::Arc;

/// A JSON body. No body at all reads as `{}`. No route takes a query beside one.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<Hub>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, hub: &Arc<Hub>) -> Reply<Self> {
        Query::<NoQuery>::of(request.uri())?;
        let kind = request.headers().get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
        let kind = kind.and_then(|kind| kind.split(';').next()).unwrap_or_default();
        let is_json = kind.trim().eq_ignore_ascii_case("application/json");
        let time = hub.limits.request_time;
        let bytes = tokio::time::timeout(time, collect(request, hub.limits.body_bytes));
        let bytes = bytes.await.map_err(|_| {
            let message = format_args!("the body took longer than {time:?} to arrive");
            Refusal::new(StatusCode::REQUEST_TIMEOUT, "Timeout", message)
        })??;
        if !is_json && !bytes.is_empty() {
            let message = "send the body with `Content-Type: application/json`";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "InvalidInput", message));
        }
        json::read("the body", if bytes.is_empty() { b"{}" } else { &bytes }).map(Self)
    }
}

async fn collect(request: Request, limit: usize) -> Reply<Vec<u8>> {
    let mut chunks = request.into_body().into_data_stream();
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await.map_err(Refusal::invalid)? {
        if bytes.len() + chunk.len() > limit {
            let message = format_args!("a body may have at most {limit} bytes");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, "InvalidInput", message));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// The query string.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned> Query<T> {
    fn of(uri: &Uri) -> Reply<Self> {
        let query = axum::extract::Query::try_from_uri(uri);
        query.map(|query| Self(query.0)).map_err(|why| Refusal::invalid(why.body_text()))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        Self::of(&parts.uri)
    }
}

/// The variable parts of the path.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Reply<Self> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|why| Refusal::invalid(why.body_text()))
    }
}
