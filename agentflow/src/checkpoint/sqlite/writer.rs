//! Group commit: the writes that queue up during one sync share the next transaction.

use super::Failure;
use crate::{
    checkpoint::{StorageError, support::failure},
    plumbing::lock,
};
use rusqlite::Connection;
use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};
use tokio::{runtime::Handle, sync::oneshot};

/// How long the writer watches for the next write before it sleeps. On a fast disk, waking it
/// would be a good part of a step's cost.
const LINGER: Duration = Duration::from_micros(60);

/// A caller watches for its result for this long before it sleeps, if the last write was alone and
/// took less. On a slower disk, or beside other writes, being woken costs little in proportion.
const WATCH: Duration = Duration::from_micros(300);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Durability {
    /// For what means nothing after a power cut, as claims do.
    Unsynced,
    Synced,
}

trait Job: Send {
    fn durability(&self) -> Durability;
    /// Does the work and keeps its result. Fails only if the transaction cannot go on.
    fn run(&mut self, connection: &Connection) -> Result<(), StorageError>;
    /// Hands the result over, given how the transaction ended.
    fn finish(self: Box<Self>, committed: Result<(), StorageError>);
}

struct Write<T, W, C> {
    durability: Durability,
    work: W,
    on_commit: C,
    result: Option<Result<T, StorageError>>,
    reply: oneshot::Sender<Result<T, StorageError>>,
}

impl<T, W, C> Job for Write<T, W, C>
where
    T: Send,
    W: FnMut(&Connection) -> Result<T, Failure> + Send,
    C: FnOnce(&T) + Send,
{
    fn durability(&self) -> Durability {
        self.durability
    }

    fn run(&mut self, connection: &Connection) -> Result<(), StorageError> {
        self.result = match (self.work)(connection) {
            Err(Failure::Sql(error)) => return Err(error),
            result => Some(result.map_err(Into::into)),
        };
        Ok(())
    }

    fn finish(self: Box<Self>, committed: Result<(), StorageError>) {
        if let Some(result) = committed.err().map(Err).or(self.result) {
            if let Ok(value) = &result {
                (self.on_commit)(value);
            }
            let _ = self.reply.send(result);
        }
    }
}

#[derive(Default)]
struct Queue {
    jobs: Vec<Box<dyn Job>>,
    draining: bool,
    last_was_quick: bool,
}

pub(super) struct Writer {
    queue: Mutex<Queue>,
    connection: Mutex<Connection>,
}

impl Writer {
    pub(super) fn new(connection: Connection) -> Self {
        Self { queue: Mutex::default(), connection: Mutex::new(connection) }
    }

    /// The connection, between two transactions.
    pub(super) fn connection(&self) -> MutexGuard<'_, Connection> {
        lock(&self.connection)
    }

    /// Queues `work`, which runs in its turn whether or not the result is awaited. So does
    /// `on_commit`, once the work has succeeded and other connections can see it.
    pub(super) fn submit<T, W, C>(
        self: &Arc<Self>,
        durability: Durability,
        work: W,
        on_commit: C,
    ) -> impl Future<Output = Result<T, StorageError>> + use<T, W, C>
    where
        T: Send + 'static,
        W: FnMut(&Connection) -> Result<T, Failure> + Send + 'static,
        C: FnOnce(&T) + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        let mut queue = lock(&self.queue);
        queue.jobs.push(Box::new(Write { durability, work, on_commit, result: None, reply }));
        let was_draining = std::mem::replace(&mut queue.draining, true);
        let watches = queue.last_was_quick && queue.jobs.len() == 1;
        drop(queue);
        if !was_draining {
            let drain = Drain(Some(self.clone()));
            // Unlike a thread of our own, tokio's pool keeps a paused clock from jumping ahead.
            if let Ok(runtime) = Handle::try_current() {
                runtime.spawn_blocking(move || drain.run());
            }
        }
        async move {
            let since = Instant::now();
            while watches && result.is_empty() && since.elapsed() < WATCH {
                // Other tasks get their turn, and so does the writer if it has no core of its own.
                tokio::task::yield_now().await;
                std::thread::yield_now();
            }
            result.await.unwrap_or_else(|_| Err(failure("SQLite: the writer panicked")))
        }
    }

    fn drain(&self) {
        let (mut idle_since, mut setting) = (Instant::now(), None);
        loop {
            let mut queue = lock(&self.queue);
            if queue.jobs.is_empty() {
                if idle_since.elapsed() < LINGER {
                    drop(queue);
                    std::thread::yield_now();
                    continue;
                }
                queue.draining = false;
                return;
            }
            let batch = std::mem::take(&mut queue.jobs);
            drop(queue);
            let (is_alone, started) = (batch.len() == 1, Instant::now());
            commit(&self.connection(), &mut setting, batch);
            idle_since = Instant::now();
            lock(&self.queue).last_was_quick = is_alone && idle_since - started < WATCH;
        }
    }
}

/// The duty to empty the queue. Dropped undone, as when there is no runtime or it is shutting
/// down, it passes to a new thread.
struct Drain(Option<Arc<Writer>>);

impl Drain {
    fn run(mut self) {
        if let Some(writer) = &self.0 {
            writer.drain();
        }
        self.0 = None;
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        if let Some(writer) = self.0.take() {
            std::thread::spawn(move || writer.drain());
        }
    }
}

/// Sets how commits are synced, unless `setting` says that the connection has it so already.
fn set_durability(
    connection: &Connection,
    setting: &mut Option<Durability>,
    wanted: Durability,
) -> Result<(), StorageError> {
    if setting.take() != Some(wanted) {
        let synchronous = if wanted == Durability::Unsynced { "NORMAL" } else { "FULL" };
        connection.pragma_update(None, "synchronous", synchronous).map_err(Failure::from)?;
    }
    *setting = Some(wanted);
    Ok(())
}

fn commit(connection: &Connection, setting: &mut Option<Durability>, mut batch: Vec<Box<dyn Job>>) {
    let unsynced = batch.iter().all(|job| job.durability() == Durability::Unsynced);
    let wanted = if unsynced { Durability::Unsynced } else { Durability::Synced };
    let began = set_durability(connection, setting, wanted)
        .and_then(|()| execute(connection, "BEGIN IMMEDIATE"));
    let committed = began.clone().and_then(|()| {
        batch.iter_mut().try_for_each(|job| job.run(connection))?;
        execute(connection, "COMMIT")
    });
    if !connection.is_autocommit() {
        let _ = execute(connection, "ROLLBACK");
    }
    if committed.is_err() && began.is_ok() && batch.len() > 1 {
        // Halve the batch until the write that fails is alone.
        let later = batch.split_off(batch.len() / 2);
        commit(connection, setting, batch);
        return commit(connection, setting, later);
    }
    for job in batch {
        job.finish(committed.clone());
    }
}

fn execute(connection: &Connection, statement: &str) -> Result<(), StorageError> {
    let changed = connection.prepare_cached(statement).and_then(|mut cached| cached.execute([]));
    changed.map(drop).map_err(|error| Failure::from(error).into())
}
