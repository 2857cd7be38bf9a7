//! From records to a state: the one replay that runs, snapshots, history and subgraphs share.

use crate::{
    codec::CodecError,
    error::{Error, ErrorKind},
    log::{
        Base, Checkpoint, Child, Facts, HeadStep, Header, Id, Log, OpenThread, RECORD_COST, Record,
        ReplayBudget, Replayed, Tip, parts,
    },
    state::{
        Durable,
        stored::{image::Image, replay::Replay},
    },
};
use std::panic::{AssertUnwindSafe, catch_unwind};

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
        let checkpoints = child.checkpoints.iter().flat_map(|bytes| parts(bytes.0.as_bytes()));
        let checkpoints: Result<Vec<_>, CodecError> = checkpoints.collect();
        let checkpoints = checkpoints.map_err(|why| damaged(child.step, why))?;
        let first = child.step.saturating_add(1).saturating_sub(checkpoints.len() as u64);
        Self::replay((first..u64::MAX).zip(checkpoints))
    }

    /// `checkpoint`, with `state` as its base: the bytes of this one's image.
    pub fn with_base<'b>(
        &self,
        checkpoint: Checkpoint<&'b [u8]>,
        state: &'b [u8],
    ) -> Checkpoint<&'b [u8]> {
        Checkpoint {
            base: Some(Base { id: self.id, version: self.image.version(), state }),
            ..checkpoint
        }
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

/// The records that it takes to open a thread at the last of them. Never empty. Only the first
/// can be a snapshot.
pub struct Trail(Vec<Record>);

impl Trail {
    /// The trail of the newest record, whatever graph the thread is of.
    pub async fn latest(log: &Log) -> Result<Option<Self>, Error> {
        Self::from_tip(log, log.tip().await?, u64::MAX).await.map(|it| it.map(|(trail, _)| trail))
    }

    /// The trail of the checkpoint of `step` if later steps follow it, or else of the newest record.
    /// Also whether it is that.
    pub async fn from_tip(
        log: &Log,
        mut tip: Option<Tip>,
        step: u64,
    ) -> Result<Option<(Self, bool)>, Error> {
        let mut gone = None;
        while let Some(Tip { last, .. }) = tip {
            let is_latest = last.header.step <= Some(step);
            let wanted = if is_latest { Some(last) } else { log.find(step, &last).await? };
            let Some(wanted) = wanted else { break };
            let (seq, Header { step, at, .. }) = (wanted.seq, wanted.header);
            if gone.replace((seq, at)) == Some((seq, at)) {
                return Err(damaged(step.unwrap_or(0), format!("record {seq} is missing")));
            }
            if let Some(trail) = Self::up_to(log, wanted).await? {
                return Ok(Some((trail, is_latest)));
            }
            tip = log.tip().await?;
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
        // What lies before a gap is left over from pruning, and then a snapshot follows it.
        let gap = records.windows(2).rposition(|pair| pair[0].seq + 1 != pair[1].seq);
        let snapshot = records.iter().rposition(|record| record.facts().is_some());
        records.drain(..gap.map(|gap| gap + 1).max(snapshot).unwrap_or(0));
        let trail = Self(records);
        let missing = || format!("records before {} are missing", trail.0[0].seq);
        if !trail.is_whole() {
            return Err(damaged(step.unwrap_or(0), missing()));
        }
        Ok(Some(trail))
    }

    /// Format 1 has no snapshots of facts. It needs a base, and all since the frontier was chosen.
    fn is_whole(&self) -> bool {
        let chose =
            |it: &Record| it.state().is_some_and(|state| Some(state.visit) == it.header.step);
        let has_facts = self.0[0].facts().is_some() || self.0.iter().any(chose);
        has_facts && (self.base().is_some() || self.last().header.step.is_none())
    }

    fn base(&self) -> Option<usize> {
        self.0.iter().rposition(|it| it.state().is_some_and(|state| state.base.is_some()))
    }

    pub fn last(&self) -> &Record {
        &self.0[self.0.len() - 1]
    }

    /// The last record with a checkpoint, unless the thread has had no input yet.
    pub fn head(&self) -> Option<&Record> {
        self.0.iter().rfind(|record| record.state().is_some())
    }

    /// `None` before the first input.
    pub fn restore(&self) -> Result<Option<Restored<'_>>, Error> {
        let Some(base) = self.base() else { return Ok(None) };
        let checkpoints =
            self.0[base..].iter().filter_map(|it| Some((it.header.step?, it.state()?)));
        Restored::replay(checkpoints).map(Some)
    }

    pub fn facts(&self) -> Result<Facts, Error> {
        Replayed::of(&self.0).map(|replayed| replayed.facts)
    }

    /// The thread as a runner finds it. `tip` is that of this trail.
    pub fn open(&self, tip: &Tip) -> Result<OpenThread, Error> {
        let base_record = &self.0[self.base().unwrap_or(0)];
        let base = base_record.state().and_then(|checkpoint| checkpoint.base);
        let head = self.head().zip(base).and_then(|(record, base)| {
            let (step, Checkpoint { visit, next, .. }) = (record.header.step?, record.state()?);
            let seq = record.checkpoint().map(|_| record.seq).or(record.header.head);
            Some((seq, HeadStep { id: base.id, step, visit, next: next.to_vec() }))
        });
        let size =
            base.map_or(0, |base| base.state.len()) + base_record.facts().map_or(0, <[u8]>::len);
        let later = self.0.iter().filter(|record| record.seq != base_record.seq);
        let budget = ReplayBudget::new(size, later.map(|record| record.size() + RECORD_COST).sum());
        Ok(OpenThread::loaded(tip, Replayed::of(&self.0)?, head, budget))
    }

    /// The trail of the step before, without its notes.
    pub async fn back(mut self, log: &Log) -> Result<Option<Self>, Error> {
        let Some(step) = self.last().header.step.and_then(|step| step.checked_sub(1)) else {
            return Ok(None);
        };
        let (first, thread) = (self.0[0].clone(), self.last().header.thread);
        let commits = |it: &Record| it.header.step == Some(step) && it.checkpoint().is_some();
        if let Some(position) = self.0.iter().rposition(commits) {
            self.0.truncate(position + 1);
            if self.is_whole() {
                return Ok(Some(self));
            }
        }
        let later = if first.header.step >= Some(step) { &first } else { self.last() };
        let Some(record) = log.find(step, later).await? else { return Ok(None) };
        // The thread may have been deleted and begun again meanwhile.
        if !record.is_format_1() && record.header.thread != thread && thread != 0 {
            return Ok(None);
        }
        Self::up_to(log, record).await
    }
}
