//! Moves the metadata and the runs of threads of format 1 from the store into those threads.
//!
//! Each write passes over what is there already, and the records are removed last, so a move that
//! is cut short is just made again. Movers take turns by a claim and read the records only under
//! it, so that none brings back what a client has changed or deleted since another finished.

mod records;

use super::{
    threads::summary::{self, Migrated},
    wire::Timestamp,
};
use crate::{
    AnyThread, Error, ErrorKind,
    checkpoint::{Amendment, Checkpointer, MAX_ID_BYTES},
    host::GRAPH_LABEL,
    store::{Namespace, Store},
};
use futures_util::{StreamExt, TryStreamExt, future::ready};
use records::{RunRecord, ThreadRecord};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};
use xxhash_rust::xxh3::xxh3_128;

/// The namespace of those records, which the store's routes do not reach.
pub const RESERVED: &str = "agentflow-server";

/// How many threads are being moved at once.
const AT_ONCE: usize = 32;

/// How long to wait for another's claim. It outlasts a dead process's lease.
const PATIENCE: Duration = Duration::from_secs(15);

/// How often to look for records that an older server beside this one has written since.
const LOOK_EVERY: Duration = Duration::from_secs(60);

pub struct Migration {
    checkpointer: Arc<dyn Checkpointer>,
    threads: Namespace,
    runs: Namespace,
    temporary_time: Duration,
    /// Whether the last sweep left no record.
    is_done: AtomicBool,
    sweeping: Mutex<()>,
}

/// Tries again while another holds a claim that it needs.
async fn patiently<T, F>(attempt: impl Fn() -> F) -> Result<T, Error>
where
    F: Future<Output = Result<T, Error>>,
{
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt().await {
            Err(error) if error.kind() == ErrorKind::Busy && Instant::now() < deadline => {}
            result => return result,
        }
        sleep(Duration::from_millis(50)).await;
    }
}

impl Migration {
    pub fn new(
        checkpointer: Arc<dyn Checkpointer>,
        store: &Store,
        temporary_time: Duration,
    ) -> Self {
        let [threads, runs] = ["threads", "runs"].map(|kind| store.namespace([RESERVED, kind]));
        let (is_done, sweeping) = Default::default();
        Self { checkpointer, threads, runs, temporary_time, is_done, sweeping }
    }

    fn is_done(&self) -> bool {
        self.is_done.load(Ordering::Acquire)
    }

    pub async fn keep_moving(&self) {
        loop {
            let alone = self.sweeping.lock().await;
            if let Err(error) = self.sweep().await {
                tracing::warn!(%error, "cannot move the records of threads out of the store");
            }
            drop(alone);
            sleep(LOOK_EVERY).await;
        }
    }

    /// Sees to it that every thread has its metadata, before threads are listed.
    pub async fn finish(&self) -> Result<(), Error> {
        if self.is_done() {
            return Ok(());
        }
        let _alone = self.sweeping.lock().await;
        if self.is_done() { Ok(()) } else { self.sweep().await }
    }

    /// Sees to it that a thread has its metadata and its runs, before it is shown, changed or woken.
    pub async fn finish_thread(&self, id: &str) -> Result<(), Error> {
        if self.is_done() || !(1..=MAX_ID_BYTES).contains(&id.len()) {
            return Ok(());
        }
        match patiently(|| self.move_thread(id)).await {
            // It can still be looked at and deleted, and its runs stay in the store until then.
            Err(error) if does_not_open(&error) => Ok(()),
            moved => moved,
        }
    }

    /// Removes what could not be moved into a thread that is being deleted.
    pub async fn forget(&self, id: &str) -> Result<(), Error> {
        if self.is_done() { Ok(()) } else { self.remove(id).await }
    }

    async fn sweep(&self) -> Result<(), Error> {
        let recorded = self.threads.items().map_ok(|item| item.key);
        // A thread that a program made and the server woke has runs, and no record of its own.
        let with_runs = self.runs.namespaces(usize::MAX);
        let with_runs = with_runs.try_filter_map(|parts| ready(Ok(parts.into_iter().nth(2))));
        let mut is_done = true;
        for ids in [recorded.boxed(), with_runs.boxed()] {
            let moves = ids.map_ok(|id| async move {
                self.is_done.store(false, Ordering::Release);
                match self.move_thread(&id).await {
                    Err(error) if error.kind() == ErrorKind::Storage => Err(error),
                    Err(error) => {
                        tracing::warn!(thread = id, %error, "cannot move a thread's records yet");
                        Ok(false)
                    }
                    Ok(()) => Ok(true),
                }
            });
            let mut moves = moves.try_buffer_unordered(AT_ONCE).boxed();
            while let Some(is_moved) = moves.try_next().await? {
                is_done &= is_moved;
            }
        }
        self.is_done.store(is_done, Ordering::Release);
        Ok(())
    }

    async fn move_thread(&self, id: &str) -> Result<(), Error> {
        if self.threads.item(id).await?.is_none()
            && self.runs.nested([id]).page(None, 1).await?.items.is_empty()
        {
            return Ok(());
        }
        // Not the thread's own claim, which `create` and `import_calls` take.
        let turn = format!("{RESERVED}/{:032x}", xxh3_128(id.as_bytes()));
        let turn = patiently(|| async { Ok(self.checkpointer.claim(&turn).await?.claim) }).await?;
        let moved = self.move_records(id).await;
        _ = turn.delete(None).await;
        _ = turn.release().await;
        moved
    }

    async fn move_records(&self, id: &str) -> Result<(), Error> {
        let record: Option<ThreadRecord> = self.threads.get(id).await?;
        let runs = self.runs.nested([id]).items().and_then(|item| ready(item.decode()));
        // Their keys put the newest first.
        let runs: Vec<RunRecord> = runs.try_collect().await?;
        let thread = AnyThread::new(self.checkpointer.clone(), id);
        if record.is_some() && thread.summary().await?.is_none() {
            thread.create(None, Amendment::default()).await?;
        }
        if let Some(amendment) = self.amendment(&thread, record, runs.first()).await? {
            thread.amend(amendment).await?;
            if !runs.is_empty() {
                let calls = runs.into_iter().rev().map(RunRecord::into_call);
                thread.import_calls(calls.collect::<Result<_, _>>()?).await?;
            }
        }
        self.remove(id).await
    }

    /// What the thread lacks of its records, if it exists.
    async fn amendment(
        &self,
        thread: &AnyThread,
        record: Option<ThreadRecord>,
        latest: Option<&RunRecord>,
    ) -> Result<Option<Amendment>, Error> {
        let Some(summary) = thread.summary().await? else { return Ok(None) };
        let (mut amendment, mut graph) = (Amendment::default(), latest.map(|it| it.graph.clone()));
        if let Some(ThreadRecord { created_at, updated_at, graph: named, metadata }) = record {
            let lacking = metadata.without(&summary::metadata(&summary));
            (amendment, graph) =
                (summary::with_metadata(Some(&summary), &lacking)?, named.or(graph));
            if Migrated::of(&summary).is_none() {
                let since = Timestamp(summary.since);
                let changed =
                    if summary.graph.is_empty() { updated_at } else { updated_at.max(since) };
                let since = since.max(updated_at.in_millis());
                amendment =
                    Migrated { created_at, updated_at: changed, since }.add_to(amendment)?;
                (amendment.created_at, amendment.at) = (Some(created_at.0), Some(since.0));
            }
        }
        if let Some(graph) = graph.filter(|_| !summary.labels.contains_key(GRAPH_LABEL)) {
            amendment = amendment.label(GRAPH_LABEL, graph);
        }
        if latest.is_some_and(|run| run.settings.is_temporary) {
            amendment = summary::temporary(amendment, self.temporary_time);
        }
        // The move itself is no change to the thread.
        amendment.at.get_or_insert(SystemTime::UNIX_EPOCH);
        Ok(Some(amendment))
    }

    async fn remove(&self, id: &str) -> Result<(), Error> {
        self.runs.nested([id]).clear().await?;
        self.threads.delete(id).await
    }
}

fn does_not_open(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::Incompatible)
}
