//! From records to a state: the one replay that runs, snapshots, history and subgraphs share.

use crate::{
    codec::CodecError,
    error::{Error, ErrorKind},
    log::{Checkpoint, Child, Header, Id, Log, Note, Notes, Position, Record, parts},
    state::{
        Durable,
        stored::{image::Image, replay::Replay},
    },
};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What reading and applying a record costs beyond its bytes, in bytes' worth of time.
pub const RECORD_COST: usize = 128;

/// A thread or subgraph at one checkpoint, before any of it has a type.
pub struct Restored<'a> {
    pub id: Id,
    pub step: u64,
    pub head: Checkpoint<&'a [u8]>,
    pub image: Image<'a>,
    /// What it cost to get here from the last whole state.
    pub cost: usize,
}

fn damaged(step: u64, why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format!("the log is damaged: {why}")).at_step(step)
}

const NO_BASE: &str = "no record holds a whole state to start from";

impl<'a> Restored<'a> {
    /// Replays checkpoints, each with its step, of which the first has the whole state.
    fn replay(
        mut checkpoints: impl Iterator<Item = (u64, Checkpoint<&'a [u8]>)>,
    ) -> Result<Self, Error> {
        let (mut step, mut head) = checkpoints.next().ok_or_else(|| damaged(0, NO_BASE))?;
        let base = head.base.ok_or_else(|| damaged(step, NO_BASE))?;
        let mut replay = Replay::new(base.version, base.state).map_err(|why| damaged(step, why))?;
        let mut cost = 0;
        for (next_step, checkpoint) in checkpoints {
            if next_step != step + 1 {
                return Err(damaged(step + 1, "its record is missing"));
            }
            (step, head) = (next_step, checkpoint);
            replay.apply(head.effects).map_err(|why| damaged(step, why))?;
            cost += head.size() + RECORD_COST;
        }
        Ok(Self { id: base.id, step, head, image: replay.image(), cost })
    }

    pub fn of_child(child: &'a Child) -> Result<Self, Error> {
        let checkpoints = child.checkpoints.iter().flat_map(|bytes| parts(bytes.as_bytes()));
        let checkpoints: Result<Vec<_>, CodecError> = checkpoints.collect();
        let checkpoints = checkpoints.map_err(|why| damaged(child.step, why))?;
        let first = child.step.saturating_add(1).saturating_sub(checkpoints.len() as u64);
        Self::replay((first..u64::MAX).zip(checkpoints))
    }

    pub fn state<S: Durable>(&self) -> Result<S, Error> {
        let incompatible =
            |why| Error::new(ErrorKind::Incompatible, format!("{why}")).at_step(self.step);
        // A `migrate` has no other way to turn a state down.
        catch_unwind(AssertUnwindSafe(|| self.image.load()))
            .map_err(|panic| Error::panicked("loading the state", &*panic).at_step(self.step))?
            .map_err(incompatible)
    }
}

/// The records that it takes to open a thread at the last of them. Never empty.
pub struct Trail(Vec<Record>);

impl Trail {
    pub async fn latest(log: &Log) -> Result<Option<Self>, Error> {
        Ok(Self::newest(log, u64::MAX).await?.map(|(trail, _)| trail))
    }

    /// The trail of one step. That of the latest step has the notes since.
    pub async fn at(log: &Log, step: u64) -> Result<Option<Self>, Error> {
        let newest = Self::newest(log, step).await?;
        Ok(newest.map(|(trail, _)| trail).filter(|trail| trail.last().header.step == step))
    }

    /// The trail of [`Log::newest`], and whether it is the latest.
    pub async fn newest(log: &Log, step: u64) -> Result<Option<(Self, bool)>, Error> {
        let mut gone = None;
        while let Some((last, is_latest)) = log.newest(step).await? {
            let (seq, Header { step, at, .. }) = (last.seq, last.header);
            if gone.replace((seq, at)) == Some((seq, at)) {
                return Err(damaged(step, format!("record {seq} is missing")));
            }
            if let Some(trail) = Self::up_to(log, last).await? {
                return Ok(Some((trail, is_latest)));
            }
        }
        Ok(None)
    }

    /// `None` if `last` has been pruned or deleted since it was read.
    pub async fn up_to(log: &Log, last: Record) -> Result<Option<Self>, Error> {
        let (seq, Header { step, from, at, .. }) = (last.seq, last.header);
        // It is read again with the rest, which shows that they all still belong together.
        let mut records = if from == seq { vec![last] } else { log.read(from..seq + 1).await? };
        if !records.last().is_some_and(|last| last.seq == seq && last.header.at == at) {
            return Ok(None);
        }
        // What lies before a gap is left over from pruning, and then a whole state follows it.
        let start = records.windows(2).rposition(|pair| pair[0].seq + 1 != pair[1].seq);
        records.drain(..start.map_or(0, |gap| gap + 1));
        let trail = Self(records);
        let first = trail.0[0].seq;
        let is_whole = trail.base().is_some() && trail.visit().is_some();
        is_whole
            .then_some(Some(trail))
            .ok_or_else(|| damaged(step, format!("records before {first} are missing")))
    }

    fn position_of(&self, test: impl Fn(&Record, Checkpoint<&[u8]>) -> bool) -> Option<usize> {
        self.0.iter().rposition(|record| record.checkpoint().is_some_and(|it| test(record, it)))
    }

    fn base(&self) -> Option<usize> {
        self.position_of(|_, checkpoint| checkpoint.base.is_some())
    }

    /// The record that chose the frontier.
    fn visit(&self) -> Option<usize> {
        self.position_of(|record, checkpoint| checkpoint.visit == record.header.step)
    }

    pub fn last(&self) -> &Record {
        &self.0[self.0.len() - 1]
    }

    /// The record of the last checkpoint.
    pub fn head(&self) -> &Record {
        &self.0[self.position_of(|_, _| true).unwrap_or_default()]
    }

    pub fn restore(&self) -> Result<Restored<'_>, Error> {
        let records = &self.0[self.base().unwrap_or_default()..];
        let checkpoints = records.iter().filter_map(|it| Some((it.header.step, it.checkpoint()?)));
        let mut restored = Restored::replay(checkpoints)?;
        restored.cost += records.iter().map(|record| record.notes().len()).sum::<usize>();
        Ok(restored)
    }

    pub fn notes(&self) -> Result<Notes, Error> {
        let mut notes = Notes::default();
        let visit = self.visit().unwrap_or_default();
        for (index, record) in self.0.iter().enumerate() {
            if record.checkpoint().is_some() {
                notes.outdate();
            }
            for note in parts::<Note>(record.notes()) {
                let note = note.map_err(|why| damaged(record.header.step + 1, why))?;
                if index >= visit || matches!(note, Note::Requests(_)) {
                    notes.apply(note);
                }
            }
        }
        Ok(notes)
    }

    pub fn position(&self, notes: &Notes) -> Position {
        let (last, seq) = (self.last(), |at: Option<usize>| self.0[at.unwrap_or_default()].seq);
        Position {
            next_seq: last.seq + 1,
            step: last.header.step,
            base_seq: seq(self.base()),
            visit_seq: seq(self.visit()),
            standing: Some(notes.standing(last.header.status)),
        }
    }

    /// The trail of the step before, without its notes.
    pub async fn back(mut self, log: &Log) -> Result<Option<Self>, Error> {
        let (step, seq) = (self.head().header.step, self.head().seq);
        self.0.retain(|record| record.seq < seq);
        if self.base().is_none() {
            let Some(before) = log.read(seq.saturating_sub(1)..seq).await?.pop() else {
                return Ok(None);
            };
            let Some(earlier) = Self::up_to(log, before).await? else { return Ok(None) };
            self = earlier;
        }
        self.0.truncate(self.position_of(|_, _| true).unwrap_or_default() + 1);
        // The thread may have been deleted and begun again meanwhile.
        Ok((self.last().header.step + 1 == step).then_some(self))
    }
}
