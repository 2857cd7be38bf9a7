//! What a [`Store`](super::Store) is kept in: an ordered map of opaque bytes.
//!
//! Namespaces, paging, limits, the clock and the retrying of transient failures are written once,
//! above it.

use crate::checkpoint::Pending;
use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// Microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub i64);

impl Time {
    pub(super) fn now() -> Self {
        Self(0).plus(UNIX_EPOCH.elapsed().unwrap_or_default())
    }

    pub(super) fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_micros().try_into().unwrap_or(i64::MAX)))
    }

    pub(super) fn to_system(self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_micros(self.0.try_into().ok()?))
    }
}

/// One entry of the map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// Its key, of up to 2,100 bytes.
    pub path: Vec<u8>,
    /// Its contents.
    pub value: Arc<[u8]>,
    /// Chosen at random for each write.
    pub version: i64,
    /// When it was first written.
    pub created: Time,
    /// When it was last written.
    pub updated: Time,
    /// From this time on, every call takes it for absent.
    pub expires: Option<Time>,
}

impl Row {
    /// Whether it has yet to expire.
    pub fn is_live(&self, now: Time) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }
}

/// What must be at a path for a write to it to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// Anything or nothing.
    Anything,
    /// No live row.
    Nothing,
    /// A live row of this version.
    Version(i64),
}

/// Keeps rows in the byte order of their paths. A write that returns `Ok` is synced.
pub trait Backend: Send + Sync + 'static {
    /// The first `limit` rows in `range` that are live at `now`.
    fn rows(&self, range: Range<Vec<u8>>, limit: usize, now: Time) -> Pending<'_, Vec<Row>>;

    /// The paths of those same rows.
    fn paths(&self, range: Range<Vec<u8>>, limit: usize, now: Time) -> Pending<'_, Vec<Vec<u8>>>;

    /// Writes `row` if `expect` holds at the time `row.updated`, as one change, and says whether
    /// it did. A live row that is overwritten keeps its `created`.
    ///
    /// A write that finds its own version in place succeeds, so that it can be retried.
    fn write<'a>(&'a self, row: &'a Row, expect: Expect) -> Pending<'a, bool>;

    /// Removes every row in `range`.
    fn delete(&self, range: Range<Vec<u8>>) -> Pending<'_, ()>;

    /// Removes up to `limit` rows that have expired by `now`, and says how many.
    fn sweep(&self, now: Time, limit: usize) -> Pending<'_, usize>;
}
