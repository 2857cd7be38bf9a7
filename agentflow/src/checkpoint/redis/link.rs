//! One connection, which many calls share, and which is made again after any doubt.

use super::setup::classify;
use crate::{
    checkpoint::{StorageError, StorageErrorKind, support::transient},
    plumbing::lock,
};
use redis::{
    AsyncConnectionConfig, Client, FromRedisValue, Script, ToRedisArgs, aio::MultiplexedConnection,
};
use std::{
    sync::{Arc, LazyLock, Mutex, atomic::AtomicBool},
    time::Duration,
};
use tokio::time::timeout;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(20);

static CALLS: LazyLock<Script> = LazyLock::new(|| {
    Script::new(concat!(
        include_str!("keys.lua"),
        include_str!("reads.lua"),
        include_str!("writes.lua")
    ))
});

pub(super) struct Link {
    pub(super) client: Client,
    /// How many connections there have been before this one, and this one if it is trusted.
    current: Mutex<(u64, Option<MultiplexedConnection>)>,
    connecting: tokio::sync::Mutex<()>,
    pub(super) is_migrated: AtomicBool,
    pub(super) migrating: tokio::sync::Mutex<()>,
}

/// Gives a connection up when dropped, since a request on it may never be answered. The calls
/// that are still on it keep it open until they end.
struct Doubt<'a>(&'a Link, u64);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        let mut current = lock(&self.0.current);
        if current.0 == self.1 {
            *current = (self.1 + 1, None);
        }
    }
}

impl Link {
    /// It connects when it is first used, and is then served by that caller's runtime.
    pub(super) fn to(client: Client) -> Arc<Self> {
        Arc::new(Self {
            client,
            current: Mutex::default(),
            connecting: Default::default(),
            is_migrated: AtomicBool::new(false),
            migrating: Default::default(),
        })
    }

    fn current(&self) -> Option<(u64, MultiplexedConnection)> {
        let current = lock(&self.current);
        Some((current.0, current.1.clone()?))
    }

    /// The connection, and its number.
    pub(super) async fn connection(&self) -> Result<(u64, MultiplexedConnection), StorageError> {
        if let Some(current) = self.current() {
            return Ok(current);
        }
        let connect = async {
            let _alone = self.connecting.lock().await;
            if let Some(current) = self.current() {
                return Ok(current);
            }
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(None)
                .set_response_timeout(Some(RESPONSE_TIMEOUT));
            let made = self.client.get_multiplexed_async_connection_with_config(&config);
            let made = made.await.map_err(classify)?;
            let mut current = lock(&self.current);
            current.1 = Some(made.clone());
            Ok((current.0, made))
        };
        let late = |_| Err(transient(format!("Redis: no connection in {CONNECT_TIMEOUT:?}")));
        timeout(CONNECT_TIMEOUT, connect).await.unwrap_or_else(late)
    }

    pub(super) async fn request<T, F: Future<Output = redis::RedisResult<T>>>(
        &self,
        send: impl FnOnce(MultiplexedConnection) -> F,
    ) -> Result<T, StorageError> {
        let (number, connection) = self.connection().await?;
        let doubt = Doubt(self, number);
        let result = send(connection).await.map_err(classify);
        // After such a failure it may be stuck, or lead to a server that is no longer the primary.
        if !result.as_ref().is_err_and(|error| error.kind() == StorageErrorKind::Transient) {
            std::mem::forget(doubt);
        }
        result
    }

    /// Makes one of the script's calls.
    pub(super) async fn call<T: FromRedisValue>(
        &self,
        name: &str,
        id: &str,
        rest: impl ToRedisArgs,
    ) -> Result<T, StorageError> {
        let mut call = CALLS.prepare_invoke();
        call.arg(name).arg(id).arg(rest);
        self.request(async |mut connection| call.invoke_async(&mut connection).await).await
    }
}

/// Items after their count, as the script's `take_each` takes them.
pub(super) fn counted<T: ToRedisArgs>(items: impl IntoIterator<Item = T>) -> (usize, Vec<T>) {
    let items = Vec::from_iter(items);
    (items.len(), items)
}

/// A topic or a message's id, in the form that sorts as the number does.
pub(super) fn hex(number: u64) -> String {
    format!("{number:016x}")
}
