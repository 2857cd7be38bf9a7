//! Finding threads.

use super::{Status, Summary};
use serde::{Deserialize, Serialize};
use std::{
    cmp::{Ordering, Reverse},
    time::SystemTime,
};

/// One thread in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Listing {
    /// The thread's id.
    pub id: String,
    /// Where it stands.
    pub summary: Summary,
}

impl Listing {
    /// A listing with these parts.
    pub fn new(id: impl Into<String>, summary: Summary) -> Self {
        Self { id: id.into(), summary }
    }
}

/// The order of a list. Ids are compared byte by byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// By id, lowest first.
    #[default]
    Id,
    /// By `created_at` and then by id, highest first.
    Created,
    /// By `since` and then by id, highest first.
    Changed,
}

impl Order {
    /// The place of a thread in this order.
    pub fn cursor(self, Listing { id, summary }: &Listing) -> Cursor {
        self.place(id, summary)
    }

    fn place(self, id: &str, summary: &Summary) -> Cursor {
        let time = match self {
            Self::Id => SystemTime::UNIX_EPOCH,
            Self::Created => summary.created_at,
            Self::Changed => summary.since,
        };
        Cursor { time, id: id.to_owned() }
    }

    /// `Less` if `a` is listed before `b`.
    pub fn compare(self, a: &Cursor, b: &Cursor) -> Ordering {
        match self {
            Self::Id => a.id.cmp(&b.id),
            Self::Created | Self::Changed => (b.time, &b.id).cmp(&(a.time, &a.id)),
        }
    }
}

/// A place in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The time that the list is ordered by. It means nothing in a list by id.
    pub time: SystemTime,
    /// The thread's id.
    pub id: String,
}

/// One page of the threads that meet all these conditions. A page shorter than `limit` is the last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Query {
    /// Its graph is one of these, if there are any.
    pub graphs: Vec<String>,
    /// Its status is one of these, if there are any.
    pub statuses: Vec<Status>,
    /// It has each of these labels, with that value.
    pub labels: Vec<(String, String)>,
    /// It has this owner.
    pub owner: Option<String>,
    /// Its `since` is before this time.
    pub changed_before: Option<SystemTime>,
    /// Its `created_at` is before this time.
    pub created_before: Option<SystemTime>,
    /// It expires at or before this time.
    pub expired_by: Option<SystemTime>,
    /// Its `wake_at` is at or before this time, or its inbox has a message that it awaits.
    pub due_by: Option<SystemTime>,
    /// [`claim`](super::Checkpointer::claim) would not find it busy.
    pub unclaimed: bool,
    /// How the threads are sorted.
    pub order: Order,
    /// It comes after this place: that of the last thread of the page before.
    pub after: Option<Cursor>,
    /// The most threads to return.
    pub limit: usize,
}

impl Query {
    /// The first `limit` threads by id, with no condition.
    pub fn first(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// For a back end that scans: whether a thread meets every condition but `unclaimed`.
    pub fn admits(&self, listing: &Listing, has_awaited_message: bool) -> bool {
        self.admits_parts(&listing.id, &listing.summary, has_awaited_message)
    }

    pub(super) fn admits_parts(
        &self,
        id: &str,
        summary: &Summary,
        has_awaited_message: bool,
    ) -> bool {
        let is_by = |time: Option<SystemTime>, limit| time.is_some_and(|time| time <= limit);
        let is_after = |after| self.order.compare(after, &self.order.place(id, summary)).is_lt();
        (self.graphs.is_empty() || self.graphs.contains(&summary.graph))
            && (self.statuses.is_empty() || self.statuses.contains(&summary.status))
            && self.labels.iter().all(|(key, value)| summary.labels.get(key) == Some(value))
            && (self.owner.is_none() || self.owner == summary.owner)
            && self.changed_before.is_none_or(|time| summary.since < time)
            && self.created_before.is_none_or(|time| summary.created_at < time)
            && self.expired_by.is_none_or(|now| is_by(summary.expires_at(), now))
            && self.due_by.is_none_or(|now| has_awaited_message || is_by(summary.wake_at, now))
            && self.after.as_ref().is_none_or(is_after)
    }

    /// For a back end that scans: leaves of these threads the first `limit`, in order, each once.
    pub fn cut(&self, listings: &mut Vec<Listing>) {
        listings.sort_by(|a, b| a.id.cmp(&b.id));
        listings.dedup_by(|a, b| a.id == b.id);
        if self.order != Order::Id {
            listings.sort_by_cached_key(|listing| {
                let Cursor { time, id } = self.order.cursor(listing);
                Reverse((time, id))
            });
        }
        listings.truncate(self.limit);
    }

    /// Adds a thread to those found so far, and keeps those to about two pages.
    pub(super) fn gather(&self, listings: &mut Vec<Listing>, listing: Listing) {
        listings.push(listing);
        if listings.len() > self.limit.saturating_mul(2) {
            self.cut(listings);
        }
    }
}
