//! Hearing of changes, by pub/sub.

use super::setup::classify;
use crate::checkpoint::{
    StorageError,
    support::{
        listener::{Ear, Source, within},
        transient,
        watching::Interest,
    },
};
use futures_util::{StreamExt, TryFutureExt, future::select};
use redis::{Client, Value};
use std::{convert::Infallible, pin::pin};

impl Source for Client {
    async fn listen(&self, ear: &Ear) -> Result<Infallible, StorageError> {
        let (mut requests, mut notices) =
            within(self.get_async_pubsub().map_err(classify)).await?.split();
        let tested = async {
            within(requests.subscribe("agentflow:news").map_err(classify)).await?;
            loop {
                ear.hearing(Interest { in_a_thread: true, in_all: true }).await;
                within(requests.ping::<Value>().map_err(classify)).await?;
            }
        };
        let heard = async {
            while let Some(notice) = notices.next().await {
                ear.hear(str::from_utf8(notice.get_payload_bytes()).unwrap_or_default());
            }
            Err(transient("Redis: the connection was closed"))
        };
        select(pin!(tested), pin!(heard)).await.factor_first().0
    }
}
