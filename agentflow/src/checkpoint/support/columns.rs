//! A summary as the plain values that databases store.

use super::{bytes::Bytes, failure, sql::integer};
use crate::checkpoint::{Commit, Listing, Status, StorageError, Summary, Topic};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// Milliseconds since 1970, negative before it.
pub(crate) fn millis(time: SystemTime) -> i64 {
    let whole = |span: Duration| i64::try_from(span.as_millis()).unwrap_or(i64::MAX);
    time.duration_since(UNIX_EPOCH).map_or_else(|before| -whole(before.duration()), whole)
}

fn time(millis: i64) -> Result<SystemTime, StorageError> {
    let span = Duration::from_millis(millis.unsigned_abs());
    let time = if millis < 0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) };
    time.ok_or_else(|| failure(format!("the stored time {millis} is out of range")))
}

/// The first whole millisecond that is not before `time`.
pub(crate) fn millis_up(time: SystemTime) -> i64 {
    let whole = millis(time);
    whole.saturating_add(i64::from(self::time(whole).is_ok_and(|cut| cut < time)))
}

/// The number that the log's next record must have, for a server to check. No log has the number
/// that a commit gets which is wrong in itself.
pub(crate) fn first_seq(commit: &Commit) -> Option<i64> {
    let first = commit.entries.first()?.seq;
    Some(commit.check(first).map_or(-1, |()| integer(first)))
}

pub(crate) fn text(bytes: Vec<u8>) -> Result<String, StorageError> {
    String::from_utf8(bytes).map_err(|_| failure("a stored id, owner or label is not UTF-8"))
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Columns {
    pub(crate) graph: String,
    pub(crate) status: String,
    pub(crate) since: i64,
    pub(crate) created_at: i64,
    pub(crate) wake_at: Option<i64>,
    pub(crate) awaits: Vec<Topic>,
    pub(crate) attempts: u32,
    pub(crate) owner: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) metadata: BTreeMap<String, Bytes>,
    pub(crate) ttl: Option<i64>,
}

/// A summary of schema 1.
#[derive(Deserialize)]
pub(crate) struct ColumnsV1 {
    pub(crate) graph: String,
    pub(crate) status: String,
    pub(crate) since: i64,
    pub(crate) wake_at: Option<i64>,
    pub(crate) awaits_signal: bool,
}

impl From<ColumnsV1> for Columns {
    fn from(ColumnsV1 { graph, status, since, wake_at, awaits_signal }: ColumnsV1) -> Self {
        let awaits = Vec::from_iter(awaits_signal.then_some(Topic::ANY_SIGNAL));
        Self { graph, status, since, created_at: since, wake_at, awaits, ..Self::default() }
    }
}

impl From<Summary> for Columns {
    fn from(summary: Summary) -> Self {
        let metadata = summary.metadata.into_iter().map(|(key, value)| (key, Bytes(value.into())));
        Self {
            graph: summary.graph,
            status: summary.status.name().to_owned(),
            since: millis(summary.since),
            created_at: millis(summary.created_at),
            wake_at: summary.wake_at.map(millis),
            awaits: summary.awaits,
            attempts: summary.attempts,
            owner: summary.owner,
            labels: summary.labels,
            metadata: metadata.collect(),
            ttl: summary.ttl.map(|ttl| integer(ttl.as_millis())),
        }
    }
}

impl Columns {
    pub(crate) fn into_listing(self, id: Vec<u8>) -> Result<Listing, StorageError> {
        let id = text(id)?;
        Ok(Listing { summary: self.into_summary(&id)?, id })
    }

    pub(crate) fn into_summary(self, id: &str) -> Result<Summary, StorageError> {
        let Some(status) = Status::ALL.into_iter().find(|&known| known.name() == self.status)
        else {
            return Err(failure(format!("thread {id:?} has the unknown status {:?}", self.status)));
        };
        Ok(Summary {
            graph: self.graph,
            status,
            since: time(self.since)?,
            created_at: time(self.created_at)?,
            wake_at: self.wake_at.map(time).transpose()?,
            awaits: self.awaits,
            attempts: self.attempts,
            owner: self.owner,
            labels: self.labels,
            metadata: self.metadata.into_iter().map(|(key, it)| (key, it.0.to_vec())).collect(),
            ttl: self.ttl.map(|ttl| Duration::from_millis(ttl.unsigned_abs())),
        })
    }
}
