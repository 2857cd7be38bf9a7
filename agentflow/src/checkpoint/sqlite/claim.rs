//! Owning one thread.

use super::{
    Database, Failure, read,
    write::{self, Held, execute},
    writer::Durability,
};
use crate::checkpoint::{
    Claim, Claimed, Commit, Entry, Pending, StorageError, StorageErrorKind, Topic,
    support::{Schema, background, ticket::Ticket},
    watchers::Audience,
};
use rusqlite::Connection;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

const TAKE: &str =
    "REPLACE INTO agentflow_claims (thread, ticket, runner, version) VALUES ($1, $2, $3, 2)";
const HAS_MESSAGES: &str = "SELECT 1 FROM agentflow_messages WHERE thread = $1";

pub(super) async fn take(database: &Arc<Database>, thread: &str) -> Result<Claimed, StorageError> {
    database.migrate().await?;
    // Made before the row is written, so that dropping this future releases the row.
    let claim = SqliteClaim {
        database: database.clone(),
        id: thread.as_bytes().into(),
        ticket: Ticket::issue(),
        released: AtomicBool::new(false),
        lost: AtomicBool::new(false),
    };
    let (id, ticket) = claim.key();
    let presence = database.presence.clone();
    let take = move |connection: &Connection| {
        let holder = read::holder(connection, &id)?;
        if let Some(runner) = &holder
            && presence.finds_alive(runner)?
        {
            return Err(StorageErrorKind::Busy.into());
        }
        let head = read::head(connection, Schema::V2, &id)?;
        let has_messages = connection.prepare_cached(HAS_MESSAGES)?.exists([&*id])?;
        execute(connection, TAKE, (&*id, &*ticket, presence.name()))?;
        Ok((head, has_messages, holder.is_some()))
    };
    let taken = database.writer().submit(Durability::Unsynced, take, |_| ()).await;
    let (head, has_messages, took_over) =
        taken.inspect_err(|_| claim.released.store(true, Ordering::Relaxed))?;
    Ok(Claimed::new(Box::new(claim), head, has_messages, took_over))
}

fn release(
    database: &Database,
    (id, ticket): (Arc<[u8]>, Arc<str>),
) -> impl Future<Output = Result<(), StorageError>> + use<> {
    let thread = id.clone();
    let work = move |connection: &Connection| write::release(connection, &id, &ticket);
    database.announce(&thread, Durability::Unsynced, work)
}

struct SqliteClaim {
    database: Arc<Database>,
    id: Arc<[u8]>,
    ticket: Ticket,
    released: AtomicBool,
    lost: AtomicBool,
}

impl SqliteClaim {
    fn key(&self) -> (Arc<[u8]>, Arc<str>) {
        (self.id.clone(), self.ticket.name().clone())
    }

    /// Runs `work` in a transaction that has found the claim to be ours still.
    async fn fenced(
        &self,
        work: impl Fn(Held<'_>) -> Result<Option<Audience>, Failure> + Send + 'static,
    ) -> Result<(), StorageError> {
        let (id, ticket) = self.key();
        let checked = move |connection: &Connection| work(Held::by(connection, &id, &ticket)?);
        self.database.announce(&self.id, Durability::Synced, checked).await.inspect_err(|error| {
            self.lost.fetch_or(error.kind() == StorageErrorKind::Lost, Ordering::Relaxed);
        })
    }

    /// Queues the release, and repeats it until it works. Other processes find the thread busy
    /// until then, and would take it for a dead runner's if the database were closed first.
    fn release_in_background(&self) {
        if self.released.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut attempt = release(&self.database, self.key());
        let (database, key) = (Arc::downgrade(&self.database), self.key());
        let presence = self.database.presence.clone();
        background::spawn(async move {
            // A closed database finishes what it has queued, and must seem alive until it has.
            let _alive = presence;
            while attempt.await.is_err() {
                tokio::time::sleep(Duration::from_millis(250)).await;
                let Some(database) = database.upgrade() else { return };
                attempt = release(&database, key.clone());
            }
        });
    }
}

impl Claim for SqliteClaim {
    fn commit<'a>(&'a self, commit: &'a Commit) -> Pending<'a, ()> {
        Box::pin(async move {
            let owned = commit.clone();
            self.fenced(move |held| held.commit(&owned)).await?;
            self.released.fetch_or(commit.release, Ordering::Relaxed);
            Ok(())
        })
    }

    fn trim<'a>(&'a self, first: Entry, attachments: &'a [u128]) -> Pending<'a, ()> {
        let attachments = attachments.to_vec();
        Box::pin(self.fenced(move |held| held.trim(&first, &attachments).map(|()| None)))
    }

    fn delete(&self, unless_posted: Option<Topic>) -> Pending<'_, ()> {
        Box::pin(
            self.fenced(move |held| held.delete(unless_posted).map(|()| Some(Audience::Thread))),
        )
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            let released = release(&self.database, self.key()).await;
            released.inspect_err(|_| self.release_in_background())?;
            self.released.store(true, Ordering::Relaxed);
            Ok(())
        })
    }

    fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }
}

impl Drop for SqliteClaim {
    fn drop(&mut self) {
        self.release_in_background();
    }
}
