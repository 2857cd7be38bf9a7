//! Records that an open thread has made, on their way to the back end.

use super::{Header, Record, Stamp, Time};
use crate::checkpoint::{Amendment, Commit, Entry, Standing, Status};
use std::collections::VecDeque;

/// Notes share one record, and records one commit, up to this size.
const BATCH_BYTES: usize = 4 << 20;

/// Where a log stands after some record.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub next_seq: u64,
    pub step: Option<u64>,
    /// The record that a load starts from.
    pub from: u64,
    /// The record with the checkpoint of `step`.
    pub head: Option<u64>,
    pub status: Status,
    /// See [`Header::thread`].
    pub thread: u64,
}

impl Position {
    /// That of a thread with no record.
    pub fn empty() -> Self {
        // Never 0, which marks format 1.
        let thread = crate::plumbing::random() as u64 | 1;
        Self { next_seq: 0, step: None, from: 0, head: None, status: Status::Done, thread }
    }

    pub fn after(last: &Record, head: Option<u64>) -> Self {
        let Header { step, from, status, thread, .. } = last.header;
        let thread = if last.is_format_1() { Self::empty().thread } else { thread };
        Self { next_seq: last.seq + 1, step, from, head, status, thread }
    }

    pub fn header(&self, at: Time) -> Header {
        let Self { step, from, head, status, thread, .. } = *self;
        Header { step, from, at, status, thread, head }
    }
}

enum Body {
    Sealed(Entry),
    /// Notes that later ones may still join.
    Notes(Time, Vec<u8>),
    /// The draft only changes the summary or the inbox.
    None,
}

/// At most one record, and what must land with it.
pub struct Draft {
    after: Position,
    body: Body,
    pub standing: Option<Standing>,
    pub amendment: Option<Amendment>,
    pub discard: Vec<u64>,
}

/// How far the log goes once a commit has landed.
#[derive(Clone, Copy)]
pub struct Mark {
    /// How many drafts have been made up to here.
    pub drafts: u64,
    pub position: Position,
    /// That of the last record, once this writer has made one.
    pub checksum: Option<u64>,
}

pub struct Outbox {
    drafts: VecDeque<Draft>,
    queued: Position,
    /// The end of the last commit that was taken out.
    taken: Mark,
}

impl Outbox {
    pub fn new(position: Position, checksum: Option<u64>) -> Self {
        let taken = Mark { drafts: 0, position, checksum };
        Self { drafts: VecDeque::new(), queued: position, taken }
    }

    /// Where the log will stand once all drafts have landed.
    pub fn position(&self) -> Position {
        self.queued
    }

    pub fn taken(&self) -> Mark {
        self.taken
    }

    /// How many drafts have been made.
    pub fn count(&self) -> u64 {
        self.taken.drafts + self.drafts.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.drafts.is_empty()
    }

    fn push(&mut self, after: Position, body: Body) {
        self.queued = after;
        let (standing, amendment, discard) = (None, None, Vec::new());
        self.drafts.push_back(Draft { after, body, standing, amendment, discard });
    }

    pub fn push_sealed(&mut self, after: Position, entry: Entry) {
        self.push(after, Body::Sealed(entry));
    }

    /// Adds notes that leave the status as it is. Gives their record, and whether it is a new one.
    pub fn push_notes(&mut self, notes: Vec<u8>) -> (Stamp, bool) {
        let step = self.queued.step;
        if let Some(Draft { body: Body::Notes(at, batch), .. }) = self.drafts.back_mut()
            && batch.len() + notes.len() <= BATCH_BYTES
        {
            batch.extend(notes);
            return (Stamp { seq: self.queued.next_seq - 1, at: *at, step }, false);
        }
        let (seq, at) = (self.queued.next_seq, Time::now());
        self.push(Position { next_seq: seq + 1, ..self.queued }, Body::Notes(at, notes));
        (Stamp { seq, at, step }, true)
    }

    /// The newest draft, for what must land with its record or after it.
    pub fn last(&mut self) -> &mut Draft {
        if self.drafts.is_empty() {
            self.push(self.queued, Body::None);
        }
        self.drafts.back_mut().expect("one was just added")
    }

    /// Takes the oldest drafts out as one commit.
    pub fn take(&mut self) -> (Commit, Mark) {
        let (mut commit, mut bytes) = (Commit::default(), 0);
        while let Some(draft) = self.drafts.pop_front_if(|draft| {
            let size = match &draft.body {
                Body::Sealed(entry) => entry.bytes.len(),
                Body::Notes(_, notes) => notes.len(),
                Body::None => 0,
            };
            let fits = bytes == 0 || bytes + size <= BATCH_BYTES && commit.amendment.is_none();
            bytes += size;
            fits
        }) {
            let Draft { after, body, standing, amendment, discard } = draft;
            commit.entries.extend(match body {
                Body::Sealed(entry) => Some(entry),
                Body::Notes(at, notes) => {
                    Some(Record::seal(after.next_seq - 1, after.header(at), None, &notes, None))
                }
                Body::None => None,
            });
            commit.standing = standing.or(commit.standing.take());
            commit.amendment = amendment;
            commit.discard.extend(discard);
            (self.taken.drafts, self.taken.position) = (self.taken.drafts + 1, after);
        }
        let checksum = commit.entries.last().map(|last| Record::checksum_of(&last.bytes));
        self.taken.checksum = checksum.or(self.taken.checksum);
        (commit, self.taken)
    }

    /// Forgets all that came after `landed`.
    pub fn roll_back(&mut self, landed: Mark) {
        self.drafts.clear();
        (self.queued, self.taken) = (landed.position, landed);
    }
}
