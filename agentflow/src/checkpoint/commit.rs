//! What the holder of a claim reads as it takes a thread, and what it then writes.

use super::{Amendment, Claim, Standing, StorageError, StorageErrorKind, Summary};
use std::sync::Arc;

/// One record of a thread's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Its place in the log, counted from 0 without gaps.
    pub seq: u64,
    /// Its contents.
    pub bytes: Arc<[u8]>,
}

/// A thread's summary and its newest record, as they stood at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// The summary.
    pub summary: Summary,
    /// The newest record.
    pub last: Entry,
}

impl Head {
    /// A head with these parts.
    pub fn new(summary: Summary, last: Entry) -> Self {
        Self { summary, last }
    }
}

/// A claim, and the thread as it stood once the claim was taken.
#[non_exhaustive]
pub struct Claimed {
    /// The right to write.
    pub claim: Box<dyn Claim>,
    /// `None` if the thread has no log.
    pub head: Option<Head>,
    /// Whether the inbox has any message.
    pub has_messages: bool,
    /// Whether the last holder died, or let its lease run out, with the claim still in its hands.
    /// One that released or dropped its claim does not count.
    pub took_over: bool,
}

impl Claimed {
    /// A claim with what was found.
    pub fn new(
        claim: Box<dyn Claim>,
        head: Option<Head>,
        has_messages: bool,
        took_over: bool,
    ) -> Self {
        Self { claim, head, has_messages, took_over }
    }
}

/// A large value that a thread stores once, beside its log, and that records refer to by id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// Follows from the contents, so to store one twice changes nothing.
    pub id: u128,
    /// Its contents.
    pub bytes: Arc<[u8]>,
}

/// Writes to one thread that land together, or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// Records to append, numbered without gaps. There may be none, if the thread has a log.
    pub entries: Vec<Entry>,
    /// Comes with a thread's first record, and later only when it changes.
    pub standing: Option<Standing>,
    /// Applied after `standing`.
    pub amendment: Option<Amendment>,
    /// The ids of messages to remove from the inbox, if they are there.
    pub discard: Vec<u64>,
    /// Attachments to store.
    pub attachments: Vec<Attachment>,
    /// Whether to give the claim up as well.
    pub release: bool,
}

impl Commit {
    /// For a back end: fails with [`StorageErrorKind::Conflict`] unless this can follow a log whose
    /// next record is number `next`.
    pub fn check(&self, next: u64) -> Result<(), StorageError> {
        let follows = (self.entries.iter().zip(0..))
            .all(|(entry, place)| entry.seq.checked_sub(next) == Some(place));
        let creates = !self.entries.is_empty() && self.standing.is_some();
        match follows && (next > 0 || creates || !self.needs_log()) {
            true => Ok(()),
            false => Err(StorageErrorKind::Conflict.into()),
        }
    }

    /// For a back end: the summary once this is committed.
    pub fn summary_after(&self, before: Option<Summary>) -> Option<Summary> {
        let mut summary = match &self.standing {
            Some(standing) => Summary::after(before, standing),
            None => before?,
        };
        self.amendment.iter().for_each(|amendment| summary.amend(amendment));
        Some(summary)
    }

    /// Its one record, if it does nothing but append that.
    pub fn plain_step(&self) -> Option<&Entry> {
        let is_plain = !self.is_news() && self.amendment.is_none() && self.attachments.is_empty();
        self.entries.first().filter(|_| is_plain && self.entries.len() == 1)
    }

    pub(super) fn needs_log(&self) -> bool {
        !self.entries.is_empty() || !self.attachments.is_empty() || self.changes_summary()
    }

    pub(super) fn changes_summary(&self) -> bool {
        self.standing.is_some() || self.amendment.is_some()
    }

    /// Whether it does anything that a watch tells of.
    pub(super) fn is_news(&self) -> bool {
        self.standing.is_some() || !self.discard.is_empty() || self.release
    }
}
