//! A summary as the plain values that databases store.

use super::failure;
use crate::checkpoint::{Listing, Status, StorageError, Summary};
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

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

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Columns {
    pub(crate) graph: String,
    pub(crate) status: String,
    pub(crate) since: i64,
    pub(crate) wake_at: Option<i64>,
    pub(crate) awaits_signal: bool,
}

impl From<&Summary> for Columns {
    fn from(summary: &Summary) -> Self {
        Self {
            graph: summary.graph.clone(),
            status: summary.status.name().to_owned(),
            since: millis(summary.since),
            wake_at: summary.wake_at.map(millis),
            awaits_signal: summary.awaits_signal,
        }
    }
}

impl Columns {
    pub(crate) fn into_listing(self, id: Vec<u8>) -> Result<Listing, StorageError> {
        let id = String::from_utf8(id).map_err(|_| failure("a stored thread id is not UTF-8"))?;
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
            wake_at: self.wake_at.map(time).transpose()?,
            awaits_signal: self.awaits_signal,
        })
    }
}
