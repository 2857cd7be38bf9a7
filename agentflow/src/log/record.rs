//! One entry of the log: a checkpoint, notes, or both, and now and then a snapshot with them.

use super::{
    Id, Note, StepFacts, Time,
    encoding::{Bin, encode, parts},
    format_1::OldNote,
};
use crate::{
    checkpoint::{Entry, MAX_RECORD_BYTES, Status},
    error::{Error, ErrorKind},
};
use serde::{Deserialize, Serialize};
use std::{ops::Range, sync::Arc};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const FORMAT: u8 = 2;

/// The format byte and the checksum.
const PREFIX: usize = 9;

/// What wrote a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The input of a run.
    Input,
    /// A step.
    Step,
    /// `update`.
    Update,
    /// `update_as`.
    UpdateAs,
    /// `abandon`.
    Abandon,
    /// `fork` or `rewind`.
    Fork,
}

/// A place in a thread's history. A step's number converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// Before the first input, where the state is its default.
    Start,
    /// After this step.
    Step(u64),
}

impl From<u64> for Place {
    fn from(step: u64) -> Self {
        Self::Step(step)
    }
}

impl From<Option<u64>> for Place {
    fn from(step: Option<u64>) -> Self {
        step.map_or(Self::Start, Self::Step)
    }
}

/// A change of state, and what is to run after it. `B` stands for bytes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Checkpoint<B> {
    pub cause: Cause,
    /// The step that chose the frontier. An `update` leaves it as it was.
    pub visit: u64,
    /// A [`Ran`] for each node.
    pub ran: B,
    pub effects: B,
    pub next: B,
    pub base: Option<Base<B>>,
    /// Where it branches off, unless it follows the step before.
    #[serde(default)]
    pub parent: Option<Place>,
    /// The number of its run, if it is part of one.
    #[serde(default)]
    pub run: Option<u64>,
}

/// The whole state after the effects, from which replay can start.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Base<B> {
    pub id: Id,
    pub version: u32,
    pub state: B,
}

#[derive(Serialize, Deserialize)]
pub struct Ran<'a> {
    /// The number by which the effects name this node.
    pub by: usize,
    pub node: &'a str,
    pub tasks: usize,
    pub micros: u64,
}

impl<B> Checkpoint<B> {
    fn map<'a, C>(&'a self, f: impl Fn(&'a B) -> C) -> Checkpoint<C> {
        let Self { cause, visit, parent, run, .. } = *self;
        let base = self.base.as_ref();
        let base = base.map(|it| Base { id: it.id, version: it.version, state: f(&it.state) });
        let (ran, effects, next) = (f(&self.ran), f(&self.effects), f(&self.next));
        Checkpoint { cause, visit, ran, effects, next, base, parent, run }
    }
}

impl Checkpoint<&[u8]> {
    /// One that changes no field, and leaves nothing to run.
    pub fn bare(cause: Cause, step: u64) -> Self {
        let (base, parent, run) = (None, None, None);
        Self { cause, visit: step, ran: &[], effects: &[], next: &[], base, parent, run }
    }

    /// The form in which it is written.
    pub fn framed(&self) -> Checkpoint<impl Serialize> {
        self.map(|bytes| Bin(bytes))
    }

    pub fn size(&self) -> usize {
        let base = self.base.map_or(0, |base| base.state.len());
        self.ran.len() + self.effects.len() + self.next.len() + base
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// The step of this checkpoint, or of the last before it. `None` before the first input.
    pub step: Option<u64>,
    /// The first record that is needed to open the thread at this one.
    pub from: u64,
    pub at: Time,
    pub status: Status,
    /// Random, and the same in all of a thread's records. It is 0 in format 1.
    pub thread: u64,
    /// The record with the checkpoint of `step`, where that is known.
    pub head: Option<u64>,
}

/// When and where in the log something happened.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub seq: u64,
    pub at: Time,
    pub step: Option<u64>,
}

/// The facts after a record, so that no earlier record is needed. Its checkpoint has a base.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Snapshot<B> {
    pub facts: B,
    /// The checkpoint is no new step: it repeats the one that was committed at this time.
    pub repeats: Option<Time>,
}

#[derive(Serialize, Deserialize)]
struct Body<C, B> {
    step: Option<u64>,
    from: u64,
    at: Time,
    status: usize,
    checkpoint: Option<C>,
    notes: B,
    #[serde(default)]
    thread: u64,
    /// How many records back `head` is.
    #[serde(default)]
    since_head: Option<u64>,
    #[serde(default = "Option::default")]
    snapshot: Option<Snapshot<B>>,
}

/// A record that has passed its checks.
#[derive(Clone)]
pub struct Record {
    pub seq: u64,
    pub header: Header,
    bytes: Arc<[u8]>,
    checkpoint: Option<Checkpoint<Range<usize>>>,
    notes: Range<usize>,
    snapshot: Option<Snapshot<Range<usize>>>,
}

impl Record {
    /// Refuses contents that would not fit in a record, with room for their framing.
    pub fn check_size(bytes: usize) -> Result<(), Error> {
        if bytes > MAX_RECORD_BYTES - 1024 {
            let limit = MAX_RECORD_BYTES >> 20;
            let message =
                format!("{bytes} bytes cannot be stored at once; the limit is {limit} MiB");
            return Err(Error::new(ErrorKind::Unstorable, message));
        }
        Ok(())
    }

    pub fn seal(
        seq: u64,
        Header { step, from, at, status, thread, head }: Header,
        checkpoint: Option<Checkpoint<&[u8]>>,
        notes: &[u8],
        snapshot: Option<Snapshot<&[u8]>>,
    ) -> Entry {
        let size = checkpoint.map_or(0, |it| it.size()) + snapshot.map_or(0, |it| it.facts.len());
        let mut bytes = Vec::with_capacity(size + notes.len() + 128);
        bytes.resize(PREFIX, FORMAT);
        let body = Body {
            step,
            from,
            at,
            status: Status::ALL.iter().take_while(|&&other| other != status).count(),
            checkpoint: checkpoint.as_ref().map(Checkpoint::framed),
            notes: Bin(notes),
            thread,
            since_head: head.map(|head| seq - head),
            snapshot: snapshot.map(|it| Snapshot { facts: Bin(it.facts), repeats: it.repeats }),
        };
        encode(&body, &mut bytes);
        let checksum = xxh3_64_with_seed(&bytes[PREFIX..], seq);
        bytes[1..PREFIX].copy_from_slice(&checksum.to_le_bytes());
        Entry { seq, bytes: bytes.into() }
    }

    pub fn open(Entry { seq, bytes }: Entry) -> Result<Self, Error> {
        let damaged = |why: &dyn std::fmt::Display| Self::damaged(seq, why);
        let Some(([format, checksum @ ..], body)) = bytes.split_first_chunk::<PREFIX>() else {
            return Err(damaged(&"it is cut short"));
        };
        if !(1..=FORMAT).contains(format) {
            let message = format!(
                "record {seq} has format {format}, and this version of agentflow reads formats 1 to {FORMAT}"
            );
            return Err(Error::new(ErrorKind::Incompatible, message));
        }
        if xxh3_64_with_seed(body, seq).to_le_bytes() != *checksum {
            return Err(damaged(&"its checksum does not match"));
        }
        let body: Body<Checkpoint<&[u8]>, &[u8]> =
            rmp_serde::from_slice(body).map_err(|error| damaged(&error))?;
        let Body { step, from, at, thread, since_head, .. } = body;
        let status =
            *Status::ALL.get(body.status).ok_or_else(|| damaged(&"its status is unknown"))?;
        let lacks_step = step.is_none() && body.checkpoint.is_some();
        if from > seq || step >= Some(1 << 62) || since_head > Some(seq) || lacks_step {
            return Err(damaged(&"its numbers are out of range"));
        }
        // The checksum does not cover the format byte, but only format 2 names the thread.
        if (*format == 1) != (thread == 0) {
            return Err(damaged(&"its format byte does not match its contents"));
        }
        let range = |part: &&[u8]| {
            let start = part.as_ptr().addr() - bytes.as_ptr().addr();
            start..start + part.len()
        };
        let head = since_head.map(|since| seq - since);
        Ok(Self {
            seq,
            header: Header { step, from, at, status, thread, head },
            checkpoint: body.checkpoint.map(|checkpoint| checkpoint.map(range)),
            notes: range(&body.notes),
            snapshot: body
                .snapshot
                .map(|it| Snapshot { facts: range(&it.facts), repeats: it.repeats }),
            bytes,
        })
    }

    pub fn damaged(seq: u64, why: &dyn std::fmt::Display) -> Error {
        Error::new(ErrorKind::Corrupt, format!("record {seq} is damaged: {why}"))
    }

    /// The checksum of a sealed record.
    pub fn checksum_of(bytes: &[u8]) -> u64 {
        bytes[1..].first_chunk().map_or(0, |checksum| u64::from_le_bytes(*checksum))
    }

    pub fn checksum(&self) -> u64 {
        Self::checksum_of(&self.bytes)
    }

    pub fn is_format_1(&self) -> bool {
        self.bytes[0] == 1
    }

    pub fn stamp(&self) -> Stamp {
        Stamp { seq: self.seq, at: self.header.at, step: self.header.step }
    }

    /// The checkpoint, if this record commits a step.
    pub fn checkpoint(&self) -> Option<Checkpoint<&[u8]>> {
        self.state().filter(|_| self.repeats().is_none())
    }

    /// The checkpoint, also if it is only repeated for a snapshot.
    pub fn state(&self) -> Option<Checkpoint<&[u8]>> {
        Some(self.checkpoint.as_ref()?.map(|range| &self.bytes[range.clone()]))
    }

    fn repeats(&self) -> Option<Time> {
        self.snapshot.as_ref()?.repeats
    }

    /// When its checkpoint was first committed.
    pub fn committed_at(&self) -> Time {
        self.repeats().unwrap_or(self.header.at)
    }

    /// The encoded facts, if it is a snapshot.
    pub fn facts(&self) -> Option<&[u8]> {
        Some(&self.bytes[self.snapshot.as_ref()?.facts.clone()])
    }

    pub(super) fn raw_notes(&self) -> &[u8] {
        &self.bytes[self.notes.clone()]
    }

    /// Its notes, for a reader of history.
    pub fn notes(&self) -> Result<Vec<Note>, Error> {
        let notes: Result<_, _> = match self.is_format_1() {
            true => parts::<OldNote>(self.raw_notes())
                .filter_map(|note| note.map(|it| it.upgrade(&StepFacts::default())).transpose())
                .collect(),
            false => parts(self.raw_notes()).collect(),
        };
        notes.map_err(|why| Self::damaged(self.seq, &why))
    }

    /// This record as the first of a pruned log: with its checkpoint's base, and the facts after it.
    pub fn as_snapshot(
        &self,
        checkpoint: Checkpoint<&[u8]>,
        facts: &super::Facts,
        thread: u64,
    ) -> Result<Entry, Error> {
        let mut encoded = Vec::new();
        encode(facts, &mut encoded);
        let notes = if self.is_format_1() { &[] } else { self.raw_notes() };
        Self::check_size(checkpoint.size() + notes.len() + encoded.len())?;
        let header = Header { from: self.seq, thread, head: Some(self.seq), ..self.header };
        let snapshot = Snapshot { facts: &encoded[..], repeats: None };
        Ok(Self::seal(self.seq, header, Some(checkpoint), notes, Some(snapshot)))
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}
