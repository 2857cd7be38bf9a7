//! The migration from schema 1: thread by thread, so that the server serves others meanwhile.
//!
//! Each thread is whole in one schema or the other, and is read in either. `index:all` has those
//! that are left, so anyone can go on where another has stopped.

use super::link::{Link, counted, hex};
use crate::checkpoint::{StorageError, Topic};
use redis::{FromRedisValue, ToRedisArgs};
use std::sync::atomic::Ordering;

/// The most threads that one script migrates.
const STRIDE: usize = 200;

const OLD_INBOX: &str = "agentflow:inbox:";

impl Link {
    pub(super) async fn migrate(&self) -> Result<(), StorageError> {
        if self.is_migrated.load(Ordering::Acquire) {
            return Ok(());
        }
        let _alone = self.migrating.lock().await;
        if !self.is_all_migrated().await? {
            self.adopt_inboxes().await?;
            while let Some(left) = self.call::<Option<Vec<String>>>("migrate", "", STRIDE).await? {
                for thread in left {
                    self.adopt(&thread).await?;
                }
            }
            self.is_migrated.store(true, Ordering::Release);
        }
        Ok(())
    }

    pub(super) async fn is_all_migrated(&self) -> Result<bool, StorageError> {
        let is_migrated = self.is_migrated.load(Ordering::Acquire)
            || self.call("is_all_migrated", "", None::<u8>).await?;
        self.is_migrated.fetch_or(is_migrated, Ordering::Release);
        Ok(is_migrated)
    }

    /// Sets the version, and migrates the threads that have messages, in an index or not.
    async fn adopt_inboxes(&self) -> Result<(), StorageError> {
        let mut set = redis::cmd("SET");
        set.arg("agentflow:schema").arg(2).arg("GET");
        let before: Option<i64> =
            self.request(async |mut it| set.query_async(&mut it).await).await?;
        let mut cursor = before.map(|_| 0_u64);
        while let Some(at) = cursor {
            let mut scan = redis::cmd("SCAN");
            scan.arg(at).arg("MATCH").arg(format!("{OLD_INBOX}*")).arg("COUNT").arg(10_000);
            let (next, keys): (u64, Vec<String>) =
                self.request(async |mut it| scan.query_async(&mut it).await).await?;
            for thread in keys.iter().filter_map(|key| key.strip_prefix(OLD_INBOX)) {
                self.adopt(thread).await?;
            }
            cursor = (next != 0).then_some(next);
        }
        Ok(())
    }

    /// Migrates a thread that has messages, whose topics a script cannot work out.
    async fn adopt(&self, thread: &str) -> Result<(), StorageError> {
        loop {
            let messages: Vec<(u64, Vec<u8>)> = self.call("old_inbox", thread, None::<u8>).await?;
            let known =
                messages.iter().map(|(id, it)| (id, hex(*id), hex(Topic::of_schema_1(it).0)));
            if self.call("adopt", thread, counted(known)).await? {
                return Ok(());
            }
        }
    }

    /// Makes a call that gives nothing while the thread has messages of schema 1. No key can keep
    /// an old writer from posting to an id that is not in use.
    pub(super) async fn call_adopting<T: FromRedisValue>(
        &self,
        name: &str,
        thread: &str,
        rest: impl ToRedisArgs,
    ) -> Result<T, StorageError> {
        loop {
            if let Some(answer) = self.call(name, thread, &rest).await? {
                return Ok(answer);
            }
            self.adopt(thread).await?;
        }
    }
}
