//! What is written within one transaction.

use super::{Failure, read};
use crate::checkpoint::{
    Amendment, Commit, Entry, Message, Status, StorageErrorKind, Summary, Topic,
    support::{
        Schema,
        columns::Columns,
        failure,
        sql::{EVERY, OWNER, integer},
    },
    watchers::Audience,
};
use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::Serialize;
use std::collections::BTreeMap;

const FENCE: &str = "
    SELECT t.number, (SELECT max(seq) + 1 FROM agentflow_records WHERE thread = t.number)
    FROM agentflow_claims c LEFT JOIN agentflow_summaries t ON t.id = c.thread
    WHERE c.thread = $1 AND c.ticket = $2";
const RELEASE: &str = "DELETE FROM agentflow_claims WHERE thread = $1 AND ticket = $2";
const APPEND: &str = "INSERT INTO agentflow_records (thread, seq, bytes) VALUES ($1, $2, $3)";
const ATTACH: &str = "INSERT OR IGNORE INTO agentflow_attachments VALUES ($1, $2, $3)";
const DETACH: &str = "DELETE FROM agentflow_attachments WHERE thread = $1 AND id = $2";
const OVERWRITE: &str = "UPDATE agentflow_records SET bytes = $1 WHERE thread = $2 AND seq = $3";
const REMOVE_BEFORE: &str = "DELETE FROM agentflow_records WHERE thread = $1 AND seq < $2";

const POST: &str =
    "INSERT OR IGNORE INTO agentflow_messages (thread, id, topic, bytes) VALUES ($1, $2, $3, $4)";
const DISCARD: &str = "DELETE FROM agentflow_messages WHERE thread = $1 AND id = $2";
const HAS_TOPIC: &str =
    "SELECT 1 FROM agentflow_messages WHERE thread = $1 AND topic BETWEEN $2 AND $3";

const SUMMARIZE: &str = "
    INSERT INTO agentflow_summaries (id, graph, status, since, created_at, wake_at, expires_at,
        attempts, ttl, owner, awaits, labels, metadata)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)
    ON CONFLICT (id) DO UPDATE SET graph = ?2, status = ?3, since = ?4, created_at = ?5,
        wake_at = ?6, expires_at = ?7, attempts = ?8, ttl = ?9, owner = ?10, awaits = ?11,
        labels = ?12, metadata = ?13";
const NUMBER: &str = "SELECT number FROM agentflow_summaries WHERE id = $1";
const INDEX: &str = "REPLACE INTO agentflow_index VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
const UNINDEX: &str = "DELETE FROM agentflow_index WHERE number = $1 AND key = $2";
const WAITS: &str = "SELECT awaits, wake_at, due_at, status FROM agentflow_summaries WHERE id = $1";
const SET_DUE: &str = "UPDATE agentflow_summaries SET due_at = $1 WHERE id = $2";

/// A thread as the transaction that writes it finds it, with the claim still in these hands.
pub(super) struct Held<'a> {
    connection: &'a Connection,
    id: &'a [u8],
    ticket: &'a str,
    /// Its row, if it has a log.
    number: Option<i64>,
    next_seq: i64,
}

impl<'a> Held<'a> {
    pub(super) fn by(
        connection: &'a Connection,
        id: &'a [u8],
        ticket: &'a str,
    ) -> Result<Self, Failure> {
        let mut fence = connection.prepare_cached(FENCE)?;
        let found = fence.query_row((id, ticket), |row| row.try_into()).optional()?;
        let (number, next_seq): (_, Option<i64>) = found.ok_or(StorageErrorKind::Lost)?;
        Ok(Self { connection, id, ticket, number, next_seq: next_seq.unwrap_or(0) })
    }

    pub(super) fn commit(self, commit: &Commit) -> Result<Option<Audience>, Failure> {
        let Self { connection, id, ticket, mut number, next_seq } = self;
        commit.check(next_seq.cast_unsigned())?;
        if commit.changes_summary() {
            let before = read::summary(connection, Schema::V2, id)?;
            if let Some(after) = commit.summary_after(before.clone()) {
                number = Some(summarize(connection, id, before, after)?);
            }
        }
        for entry in &commit.entries {
            execute(connection, APPEND, (number, integer(entry.seq), &*entry.bytes))?;
        }
        for attachment in &commit.attachments {
            execute(connection, ATTACH, (number, attachment.id.to_be_bytes(), &*attachment.bytes))?;
        }
        for message in &commit.discard {
            execute(connection, DISCARD, (id, message.cast_signed()))?;
        }
        if commit.release {
            execute(connection, RELEASE, (id, ticket))?;
        }
        commit.is_news().then(|| review(connection, id, commit.release)).transpose()
    }

    pub(super) fn trim(self, first: &Entry, attachments: &[u128]) -> Result<(), Failure> {
        let (Self { connection, number, .. }, seq) = (self, integer(first.seq));
        if execute(connection, OVERWRITE, (&*first.bytes, number, seq))? == 0 {
            return Err(StorageErrorKind::Conflict.into());
        }
        execute(connection, REMOVE_BEFORE, (number, seq))?;
        for attachment in attachments {
            execute(connection, DETACH, (number, attachment.to_be_bytes()))?;
        }
        Ok(())
    }

    pub(super) fn delete(self, unless_posted: Option<Topic>) -> Result<(), Failure> {
        let Self { connection, id, number, next_seq, .. } = self;
        if let Some(topic) = unless_posted.map(|topic| topic.0.cast_signed())
            && connection.prepare_cached(HAS_TOPIC)?.exists((id, topic, topic))?
        {
            return Err(StorageErrorKind::Conflict.into());
        }
        execute(connection, REMOVE_BEFORE, (number, next_seq))?;
        execute(connection, "DELETE FROM agentflow_attachments WHERE thread = $1", [number])?;
        execute(connection, "DELETE FROM agentflow_index WHERE number = $1", [number])?;
        execute(connection, "DELETE FROM agentflow_summaries WHERE number = $1", [number])?;
        execute(connection, "DELETE FROM agentflow_messages WHERE thread = $1", [id])?;
        Ok(())
    }
}

pub(super) fn release(
    connection: &Connection,
    id: &[u8],
    ticket: &str,
) -> Result<Option<Audience>, Failure> {
    let released = execute(connection, RELEASE, (id, ticket))? > 0;
    released.then(|| review(connection, id, true)).transpose()
}

pub(super) fn post(
    connection: &Connection,
    id: &[u8],
    message: &Message,
) -> Result<Option<Audience>, Failure> {
    let values = (id, message.id.cast_signed(), message.topic.0.cast_signed(), &*message.bytes);
    let is_new = execute(connection, POST, values)? > 0;
    is_new.then(|| review(connection, id, false)).transpose()
}

pub(super) fn amend(
    connection: &Connection,
    id: &[u8],
    change: &Amendment,
) -> Result<Option<Summary>, Failure> {
    let Some(before) = read::summary(connection, Schema::V2, id)? else { return Ok(None) };
    let mut after = before.clone();
    after.amend(change);
    summarize(connection, id, Some(before), after)?;
    read::summary(connection, Schema::V2, id).map_err(Failure::undoing)
}

/// Stores a summary and indexes it, all but its `due_at`. Gives the thread's number.
fn summarize(
    connection: &Connection,
    id: &[u8],
    before: Option<Summary>,
    after: Summary,
) -> Result<i64, Failure> {
    let (before, after) = (before.map(Columns::from), Columns::from(after));
    let Columns { graph, status, since, created_at, wake_at, attempts, ttl, owner, .. } = &after;
    let expires_at = ttl.map(|ttl| since.saturating_add(ttl));
    let (awaits, labels) = (pack(&after.awaits)?, pack(&after.labels)?);
    let metadata = pack(&after.metadata)?;
    #[rustfmt::skip]
    let values = params![
        id, graph, status, since, created_at, wake_at, expires_at, attempts, ttl, owner, awaits,
        labels, metadata,
    ];
    execute(connection, SUMMARIZE, values)?;
    let number = connection.prepare_cached(NUMBER)?.query_row([id], |row| row.get(0))?;

    let keys = index_keys(&after);
    for key in before.iter().flat_map(|it| index_keys(it).into_keys()) {
        if !keys.contains_key(key) {
            execute(connection, UNINDEX, (number, key))?;
        }
    }
    for (key, value) in keys {
        execute(connection, INDEX, (number, key, value, graph, status, id, created_at, since))?;
    }
    Ok(number)
}

fn index_keys(columns: &Columns) -> BTreeMap<&[u8], &[u8]> {
    let labels = columns.labels.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes()));
    let owner = columns.owner.iter().map(|owner| (OWNER, owner.as_bytes()));
    labels.chain(owner).chain([(EVERY, EVERY)]).collect()
}

fn pack<T: Default + PartialEq + Serialize>(value: &T) -> Result<Option<Vec<u8>>, Failure> {
    let packed = (*value != T::default()).then(|| rmp_serde::to_vec(value)).transpose();
    Ok(packed.map_err(|error| failure(error.to_string()))?)
}

/// Sets `due_at` by what the thread now awaits and has, and says whom the change concerns.
fn review(connection: &Connection, id: &[u8], released: bool) -> Result<Audience, Failure> {
    let mut statement = connection.prepare_cached(WAITS)?;
    let mut rows = statement.query([id])?;
    let Some(row) = rows.next()? else { return Ok(Audience::Thread) };
    let awaits: Vec<Topic> = read::unpack(row, 0).map_err(Failure::undoing)?;
    let (wake_at, was_due_at): (Option<i64>, Option<i64>) = (row.get(1)?, row.get(2)?);
    let is_running = row.get::<_, Option<String>>(3)?.as_deref() == Some(Status::Running.name());
    drop(rows);

    let mut due_at = wake_at;
    for Topic(topic) in awaits {
        let ranges = match topic.cast_signed() {
            0 => vec![(i64::MIN, 0), (16, i64::MAX)],
            topic => vec![(topic, topic)],
        };
        for (low, high) in ranges {
            if connection.prepare_cached(HAS_TOPIC)?.exists((id, low, high))? {
                due_at = Some(i64::MIN);
            }
        }
    }
    if due_at != was_due_at {
        execute(connection, SET_DUE, (due_at, id))?;
    }
    Ok(if due_at.is_some() || released && is_running { Audience::All } else { Audience::Thread })
}

pub(super) fn execute(
    connection: &Connection,
    statement: &str,
    values: impl Params,
) -> Result<usize, Failure> {
    Ok(connection.prepare_cached(statement)?.execute(values)?)
}
