//! What the server knows beside the threads' logs: their metadata and their runs, kept in the store.

use super::{
    refusal::{Refusal, Reply},
    wire::{Metadata, Timestamp, run::RunRecord},
};
use crate::{
    Error,
    checkpoint::{Checkpointer, Filter, Listing, Query, Summary, scan, with_retries},
    log::Log,
    store::{Item, Namespace, Store},
};
use futures_util::{
    StreamExt, TryStreamExt,
    future::try_join,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize};
use std::{cmp::Ordering, pin::Pin, sync::Arc};
use uuid::Uuid;

/// The namespace of these records, which the store's routes do not reach.
pub const RESERVED: &str = "agentflow-server";

/// A thread has one from when a client makes it, which may be long before its first step.
#[derive(Clone, Serialize, Deserialize)]
pub struct ThreadRecord {
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The name that its graph is served under.
    pub graph: Option<String>,
    pub metadata: Metadata,
}

impl ThreadRecord {
    pub fn new(graph: Option<&str>, metadata: Metadata) -> Self {
        let now = Timestamp::now();
        Self { created_at: now, updated_at: now, graph: graph.map(str::to_owned), metadata }
    }
}

/// A thread. One that has taken no step has no summary, and one that a program made without the
/// server has no record.
pub struct Found {
    pub id: String,
    pub record: Option<ThreadRecord>,
    pub summary: Option<Summary>,
}

impl Found {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), record: None, summary: None }
    }

    pub fn missing(id: &str) -> Refusal {
        Refusal::not_found(format_args!("thread {id:?}"))
    }

    pub fn created_at(&self) -> Timestamp {
        self.record.as_ref().map_or_else(|| self.updated_at(), |record| record.created_at)
    }

    /// When its status or its metadata last changed.
    pub fn updated_at(&self) -> Timestamp {
        let since = self.summary.as_ref().map(|summary| Timestamp(summary.since));
        since.max(self.record.as_ref().map(|it| it.updated_at)).unwrap_or_else(Timestamp::now)
    }
}

pub struct Catalog {
    checkpointer: Arc<dyn Checkpointer>,
    threads: Namespace,
    runs: Namespace,
}

/// Run ids rise with time, and a listing should give the newest first.
fn run_key(id: Uuid) -> String {
    format!("{:032x}", !id.as_u128())
}

impl Catalog {
    pub fn new(checkpointer: Arc<dyn Checkpointer>, store: &Store) -> Self {
        let [threads, runs] = ["threads", "runs"].map(|kind| store.namespace([RESERVED, kind]));
        Self { checkpointer, threads, runs }
    }

    pub async fn list(&self, query: &Query) -> Reply<Vec<Listing>> {
        Ok(with_retries(|| self.checkpointer.list(query)).await?)
    }

    pub fn listings(&self, filter: Filter) -> BoxStream<'_, Reply<Listing>> {
        scan(&*self.checkpointer, filter).err_into().boxed()
    }

    fn log(&self, id: &str) -> Log {
        Log { checkpointer: self.checkpointer.clone(), thread: id.into() }
    }

    pub async fn summary(&self, id: &str) -> Reply<Option<Summary>> {
        Ok(self.log(id).summary().await?)
    }

    pub async fn record(&self, id: &str) -> Reply<Option<ThreadRecord>> {
        Ok(self.threads.get(id).await?)
    }

    pub async fn look_up(&self, id: &str) -> Reply<Option<Found>> {
        let (summary, record) = try_join(self.summary(id), self.record(id)).await?;
        let exists = summary.is_some() || record.is_some();
        Ok(exists.then(|| Found { id: id.to_owned(), record, summary }))
    }

    /// Every thread that has a log or a record, in the order of their ids.
    pub fn all(&self) -> BoxStream<'_, Reply<Found>> {
        let sides = (self.listings(Filter::All).peekable(), self.threads.items().peekable());
        let merged = stream::try_unfold(sides, async |(mut logs, mut records)| {
            let order =
                match (Pin::new(&mut logs).peek().await, Pin::new(&mut records).peek().await) {
                    (None, None) => return Reply::Ok(None),
                    (Some(Ok(log)), Some(Ok(record))) => log.id.cmp(&record.key),
                    (Some(Err(_)), _) | (_, None) => Ordering::Less,
                    (_, Some(_)) => Ordering::Greater,
                };
            let mut found = Found::new("");
            if order.is_le()
                && let Some(Listing { id, summary }) = logs.try_next().await?
            {
                (found.id, found.summary) = (id, Some(summary));
            }
            if order.is_ge()
                && let Some(item) = records.try_next().await?
            {
                (found.record, found.id) = (Some(item.decode()?), item.key);
            }
            Ok(Some((found, (logs, records))))
        });
        merged.boxed()
    }

    /// Says whether the thread had no record.
    pub async fn create(&self, id: &str, record: &ThreadRecord) -> Reply<bool> {
        let is_new = self.threads.put_if_absent(id, record).await?;
        if is_new {
            super::meters::thread_created();
        }
        Ok(is_new)
    }

    /// Changes a thread's record without losing a change made meanwhile. A thread that has only a
    /// log gets one, but a deleted thread does not come back.
    pub async fn amend(
        &self,
        id: &str,
        change: impl Fn(ThreadRecord) -> Reply<ThreadRecord>,
    ) -> Reply<ThreadRecord> {
        loop {
            let item = self.threads.item(id).await?;
            if item.is_none() && self.summary(id).await?.is_none() {
                return Err(Found::missing(id));
            }
            let old = item.as_ref().map(Item::decode).transpose()?;
            let old = old.unwrap_or_else(|| ThreadRecord::new(None, Metadata::default()));
            let new = ThreadRecord { updated_at: Timestamp::now(), ..change(old)? };
            let is_written = match &item {
                Some(item) => self.threads.put_if_unchanged(item, &new).await?,
                None => self.create(id, &new).await?,
            };
            if is_written {
                return Ok(new);
            }
        }
    }

    /// Notes that `graph` runs the thread.
    pub async fn bind(&self, found: Found, graph: &str) -> Reply<()> {
        if found.record.is_none()
            && self.create(&found.id, &ThreadRecord::new(Some(graph), Metadata::default())).await?
        {
            return Ok(());
        }
        if found.record.and_then(|record| record.graph).as_deref() != Some(graph) {
            let bound = |record| Ok(ThreadRecord { graph: Some(graph.to_owned()), ..record });
            self.amend(&found.id, bound).await?;
        }
        Ok(())
    }

    /// Deletes a thread's log, runs and record, under its claim so that no run begins meanwhile.
    pub async fn delete(&self, id: &str) -> Reply<()> {
        let log = self.log(id);
        let claim = log.claim().await.map_err(|error| log.blame(error))?;
        let deleted = async {
            with_retries(|| claim.delete()).await?;
            self.runs.nested([id]).clear().await?;
            self.threads.delete(id).await
        };
        let deleted: Result<(), Error> = deleted.await;
        _ = claim.release().await;
        Ok(deleted?)
    }

    pub async fn run(&self, thread: &str, id: Uuid) -> Reply<Option<RunRecord>> {
        Ok(self.runs.nested([thread]).get(&run_key(id)).await?)
    }

    pub async fn latest_run(&self, thread: &str) -> Reply<Option<RunRecord>> {
        let page = self.runs.nested([thread]).page(None, 1).await?;
        Ok(page.items.first().map(Item::decode).transpose()?)
    }

    /// Newest first.
    pub fn runs(&self, thread: &str) -> BoxStream<'static, Reply<RunRecord>> {
        self.runs.nested([thread]).items().map(|item| Ok(item?.decode()?)).boxed()
    }

    pub async fn save_run(&self, thread: &str, run: &RunRecord) -> Reply<()> {
        Ok(self.runs.nested([thread]).put(&run_key(run.id), run).await?)
    }

    pub async fn delete_run(&self, thread: &str, id: Uuid) -> Reply<()> {
        Ok(self.runs.nested([thread]).delete(&run_key(id)).await?)
    }
}
