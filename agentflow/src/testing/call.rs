//! What [`Faulty`](super::Faulty) records of a call.

use crate::checkpoint::{
    Amendment, Claimed, Commit, Entry, Head, Listing, Message, Summary, Watch,
};
use std::{ops::Range, sync::Arc};

/// A method of [`Checkpointer`](crate::checkpoint::Checkpointer) or
/// [`Claim`](crate::checkpoint::Claim).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// `Checkpointer::claim`.
    Claim,
    /// `Checkpointer::head`.
    Head,
    /// `Checkpointer::summary`.
    Summary,
    /// `Checkpointer::read` and `read_back`.
    Read,
    /// `Checkpointer::attachment`.
    Attachment,
    /// `Checkpointer::post`.
    Post,
    /// `Checkpointer::inbox`.
    Inbox,
    /// `Checkpointer::amend`.
    Amend,
    /// `Checkpointer::list`.
    List,
    /// `Checkpointer::watch`.
    Watch,
    /// `Claim::commit`.
    Append,
    /// `Claim::trim`.
    Trim,
    /// `Claim::delete`.
    Delete,
    /// `Claim::release`.
    Release,
}

/// One recorded call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// What was called.
    pub method: Method,
    /// The thread's id; empty for a list, and for a watch of all threads.
    pub thread: String,
    /// The record given to `trim`, or the last of those given to `commit`.
    pub entry: Option<Entry>,
    /// What was given to `commit`.
    pub commit: Option<Commit>,
    /// The range given to `read`, or that of the records which `read_back` returned.
    pub range: Option<Range<u64>>,
    /// The bytes of the records, messages, attachments, labels and metadata that it returned.
    pub bytes_read: usize,
    /// The bytes of those that it was given, whether or not it stored them.
    pub bytes_written: usize,
}

impl Call {
    pub(super) fn new(method: Method, thread: &str) -> Self {
        Self {
            method,
            thread: thread.to_owned(),
            entry: None,
            commit: None,
            range: None,
            bytes_read: 0,
            bytes_written: 0,
        }
    }

    pub(super) fn amend(thread: &str, change: &Amendment) -> Self {
        Self { bytes_written: bytes_of(change), ..Self::new(Method::Amend, thread) }
    }

    pub(super) fn commit(thread: &str, commit: &Commit) -> Self {
        let records = commit.entries.iter().map(|entry| entry.bytes.len());
        let attachments = commit.attachments.iter().map(|attachment| attachment.bytes.len());
        let amendment = commit.amendment.iter().map(bytes_of);
        Self {
            entry: commit.entries.last().cloned(),
            commit: Some(commit.clone()),
            bytes_written: records.chain(attachments).chain(amendment).sum(),
            ..Self::new(Method::Append, thread)
        }
    }
}

fn bytes_of(Amendment { labels, metadata, .. }: &Amendment) -> usize {
    let labels = labels.iter().map(|(key, it)| key.len() + it.as_ref().map_or(0, String::len));
    let metadata = metadata.iter().map(|(key, it)| key.len() + it.as_ref().map_or(0, Vec::len));
    labels.chain(metadata).sum()
}

/// What a method returns.
pub(super) trait Reply {
    fn note_in(&self, _: &mut Call) {}
}

impl Reply for () {}

impl Reply for Watch {}

impl<T: Reply> Reply for Option<T> {
    fn note_in(&self, call: &mut Call) {
        self.iter().for_each(|reply| reply.note_in(call));
    }
}

impl Reply for Arc<[u8]> {
    fn note_in(&self, call: &mut Call) {
        call.bytes_read += self.len();
    }
}

impl Reply for Summary {
    fn note_in(&self, call: &mut Call) {
        let labels = self.labels.iter().map(|(key, value)| key.len() + value.len());
        let metadata = self.metadata.iter().map(|(key, value)| key.len() + value.len());
        call.bytes_read += labels.chain(metadata).sum::<usize>();
    }
}

impl Reply for Head {
    fn note_in(&self, call: &mut Call) {
        self.summary.note_in(call);
        self.last.bytes.note_in(call);
    }
}

impl Reply for Claimed {
    fn note_in(&self, call: &mut Call) {
        self.head.note_in(call);
    }
}

impl Reply for Vec<Entry> {
    fn note_in(&self, call: &mut Call) {
        self.iter().for_each(|entry| entry.bytes.note_in(call));
        let start = self.first().map_or(0, |first| first.seq);
        call.range.get_or_insert(start..start + self.len() as u64);
    }
}

impl Reply for Vec<Message> {
    fn note_in(&self, call: &mut Call) {
        self.iter().for_each(|message| message.bytes.note_in(call));
    }
}

impl Reply for Vec<Listing> {
    fn note_in(&self, call: &mut Call) {
        self.iter().for_each(|listing| listing.summary.note_in(call));
    }
}
