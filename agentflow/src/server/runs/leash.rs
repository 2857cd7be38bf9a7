//! Cancels a run when its client leaves, if the client asked for that.

use super::lock;
use crate::{CallId, ErrorKind, server::Hub};
use futures_util::{Stream, StreamExt, stream};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};
use tokio_util::sync::CancellationToken;

/// The threads whose runs are being cancelled so, each with what tells that this is over.
#[derive(Default)]
pub struct Cancels(Mutex<HashMap<String, CancellationToken>>);

impl Cancels {
    /// A client that has left a run expects its next request to find the thread free.
    pub async fn settled(&self, thread: &str) {
        let over = lock(&self.0).get(thread).cloned();
        if let Some(over) = over {
            over.cancelled().await;
        }
    }
}

/// Cancels a run when it is dropped with its connection.
pub struct Leash(Option<(Arc<Hub>, String, CallId)>);

impl Leash {
    pub fn new(hub: &Arc<Hub>, thread: &str, run: CallId, cancels: bool) -> Self {
        Self(cancels.then(|| (hub.clone(), thread.to_owned(), run)))
    }

    /// Holds until `response` is ready.
    pub async fn during<T>(mut self, response: impl Future<Output = T>) -> T {
        let response = response.await;
        self.0 = None;
        response
    }

    /// Holds until `events` have ended.
    pub fn around<S: Stream>(self, events: S) -> impl Stream<Item = S::Item> {
        events.chain(stream::once(self.during(async {})).filter_map(async |()| None))
    }
}

impl Drop for Leash {
    fn drop(&mut self) {
        let Some((hub, thread, run)) = self.0.take() else { return };
        let has_ended = hub.runs.find(&thread, run).is_some_and(|it| it.ending.initialized());
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        // A connection that the server closes is no client's wish.
        if has_ended || hub.closed.is_cancelled() {
            return;
        }
        let over = CancellationToken::new();
        lock(&hub.runs.cancels.0).insert(thread.clone(), over.clone());
        runtime.spawn(async move {
            let _over = over.drop_guard();
            if let Err(error) = hub.host.cancel(&hub.host.thread(&thread), run).await
                && !matches!(error.kind(), ErrorKind::NotOpen | ErrorKind::NotFound)
            {
                tracing::warn!(%error, "cannot cancel the run of a client that has left");
            }
            lock(&hub.runs.cancels.0).remove(&thread);
        });
    }
}
