//! Tells those who follow a thread what its runs and tasks do, whoever started them.

use super::{
    feed::{self, Gap},
    lock,
};
use crate::server::json;
use axum::body::Bytes;
use futures_util::{Stream, stream};
use serde::Serialize;
use std::{collections::HashMap, sync::Mutex};
use tokio::sync::broadcast::{self, error::RecvError};

/// How many events a follower may be behind before it gets a `gap`.
const BACKLOG: usize = 1024;

#[derive(Default)]
pub struct Followers(Mutex<HashMap<String, broadcast::Sender<Bytes>>>);

impl Followers {
    pub fn follow(&self, thread: &str) -> impl Stream<Item = Bytes> + use<> {
        let mut threads = lock(&self.0);
        let sender = threads.entry(thread.to_owned());
        let events = sender.or_insert_with(|| broadcast::Sender::new(BACKLOG)).subscribe();
        stream::unfold(events, async |mut events| match events.recv().await {
            Ok(event) => Some((event, events)),
            Err(RecvError::Lagged(_)) => Some((Gap::Expired.event(), events)),
            Err(RecvError::Closed) => None,
        })
    }

    pub fn tell<T: Serialize>(&self, thread: &str, name: &str, data: impl FnOnce() -> T) {
        let sender = lock(&self.0).get(thread).cloned();
        if let Some(sender) = sender
            && let Ok(data) = json::write(&data())
        {
            _ = sender.send(feed::event(name, &data));
        }
    }

    pub fn forget_gone(&self) {
        lock(&self.0).retain(|_, sender| sender.receiver_count() > 0);
    }
}
