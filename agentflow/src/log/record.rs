//! One entry of the log: a checkpoint, or notes on the step after one.

use super::{Id, Time};
use crate::{
    checkpoint::{Entry, MAX_RECORD_BYTES, Status},
    codec::{CodecError, scan},
    error::{Error, ErrorKind},
};
use serde::{Deserialize, Serialize, Serializer};
use std::{ops::Range, sync::Arc};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const FORMAT: u8 = 1;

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
        let base = self.base.as_ref();
        Checkpoint {
            cause: self.cause,
            visit: self.visit,
            ran: f(&self.ran),
            effects: f(&self.effects),
            next: f(&self.next),
            base: base.map(|base| Base {
                id: base.id,
                version: base.version,
                state: f(&base.state),
            }),
        }
    }
}

impl Checkpoint<&[u8]> {
    /// One that changes no field, and leaves nothing to run.
    pub fn bare(cause: Cause, step: u64) -> Self {
        Self { cause, visit: step, ran: &[], effects: &[], next: &[], base: None }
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

struct Bin<'a>(&'a [u8]);

impl Serialize for Bin<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

#[derive(Clone, Copy)]
pub struct Header {
    /// The step of this checkpoint, or of the last before these notes.
    pub step: u64,
    /// The first record that is needed to open the thread at this one.
    pub from: u64,
    pub at: Time,
    pub status: Status,
}

#[derive(Serialize, Deserialize)]
struct Body<C, B> {
    step: u64,
    from: u64,
    at: Time,
    status: usize,
    checkpoint: Option<C>,
    notes: B,
}

/// Appends one of the log's own structures. They are flat, so nothing in them can fail.
pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    rmp_serde::encode::write(out, value).expect("the log's own types always serialize");
}

/// Reads back what a series of [`encode`] calls wrote.
pub fn parts<'a, T: Deserialize<'a>>(
    mut bytes: &'a [u8],
) -> impl Iterator<Item = Result<T, CodecError>> {
    std::iter::from_fn(move || {
        let part = (!bytes.is_empty()).then(|| scan::value(&mut bytes, 0))?;
        Some(part.and_then(|part| rmp_serde::from_slice(part).map_err(CodecError::new)))
    })
}

/// A record that has passed its checks.
pub struct Record {
    pub seq: u64,
    pub header: Header,
    bytes: Arc<[u8]>,
    checkpoint: Option<Checkpoint<Range<usize>>>,
    notes: Range<usize>,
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
        Header { step, from, at, status }: Header,
        checkpoint: Option<Checkpoint<&[u8]>>,
        notes: &[u8],
    ) -> Entry {
        let size = checkpoint.map_or(0, |checkpoint| checkpoint.size()) + notes.len();
        let mut bytes = Vec::with_capacity(size + 128);
        bytes.resize(PREFIX, FORMAT);
        let status = Status::ALL.iter().take_while(|&&other| other != status).count();
        let checkpoint = checkpoint.as_ref().map(Checkpoint::framed);
        encode(&Body { step, from, at, status, checkpoint, notes: Bin(notes) }, &mut bytes);
        let checksum = xxh3_64_with_seed(&bytes[PREFIX..], seq);
        bytes[1..PREFIX].copy_from_slice(&checksum.to_le_bytes());
        Entry { seq, bytes: bytes.into() }
    }

    pub fn open(Entry { seq, bytes }: Entry) -> Result<Self, Error> {
        let damaged = |why: &dyn std::fmt::Display| Self::damaged(seq, why);
        let Some(([format, checksum @ ..], body)) = bytes.split_first_chunk::<PREFIX>() else {
            return Err(damaged(&"it is cut short"));
        };
        if *format != FORMAT {
            let message = format!(
                "record {seq} has format {format}, and this version of agentflow reads format {FORMAT}"
            );
            return Err(Error::new(ErrorKind::Incompatible, message));
        }
        if xxh3_64_with_seed(body, seq).to_le_bytes() != *checksum {
            return Err(damaged(&"its checksum does not match"));
        }
        let body: Body<Checkpoint<&[u8]>, &[u8]> =
            rmp_serde::from_slice(body).map_err(|error| damaged(&error))?;
        let status =
            *Status::ALL.get(body.status).ok_or_else(|| damaged(&"its status is unknown"))?;
        if body.from > seq || body.step >= 1 << 62 {
            return Err(damaged(&"its numbers are out of range"));
        }
        let range = |part: &&[u8]| {
            let start = part.as_ptr().addr() - bytes.as_ptr().addr();
            start..start + part.len()
        };
        Ok(Self {
            seq,
            header: Header { step: body.step, from: body.from, at: body.at, status },
            checkpoint: body.checkpoint.map(|checkpoint| checkpoint.map(range)),
            notes: range(&body.notes),
            bytes,
        })
    }

    pub fn damaged(seq: u64, why: &dyn std::fmt::Display) -> Error {
        Error::new(ErrorKind::Corrupt, format!("record {seq} is damaged: {why}"))
    }

    pub fn checkpoint(&self) -> Option<Checkpoint<&[u8]>> {
        Some(self.checkpoint.as_ref()?.map(|range| &self.bytes[range.clone()]))
    }

    pub fn notes(&self) -> &[u8] {
        &self.bytes[self.notes.clone()]
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}
