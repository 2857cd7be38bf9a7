//! Appends a thread's records in order, for any number of tasks at once.
//!
//! Records are queued without waiting, and whoever waits for the queue drives the one append in
//! flight. So notes made at once share a sync, and a task that is cancelled holds nobody up.

use super::{Checkpoint, Header, Log, Record, Time};
use crate::{
    checkpoint::{
        Claim, Entry, Pending, Status, StorageError, StorageErrorKind, Summary, with_retries,
    },
    error::Error,
    plumbing::lock,
};
use futures_util::{FutureExt, future::Shared};
use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::{Arc, Mutex},
    task::Poll,
};

/// Notes join one record up to this size.
const BATCH_BYTES: usize = 4 << 20;

/// What lists and timers know of a thread.
#[derive(Clone, Copy, PartialEq)]
pub struct Standing {
    pub status: Status,
    pub wake_at: Option<Time>,
    pub awaits_signal: bool,
}

impl From<Status> for Standing {
    fn from(status: Status) -> Self {
        Self { status, wake_at: None, awaits_signal: false }
    }
}

/// Where a log stands after some record.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub next_seq: u64,
    pub step: u64,
    /// The last record with a whole state.
    pub base_seq: u64,
    /// The record that chose the frontier.
    pub visit_seq: u64,
    pub standing: Option<Standing>,
}

impl Position {
    fn header(&self) -> Header {
        let status = self.standing.map_or(Status::Running, |standing| standing.status);
        Header { step: self.step, from: self.base_seq.min(self.visit_seq), at: Time::now(), status }
    }
}

enum Body {
    Sealed(Entry),
    Notes(Vec<u8>),
}

struct Draft {
    after: Position,
    body: Body,
}

type Flight = Shared<Pending<'static, ()>>;

struct Queue {
    /// Gone once the run is over, so that a task which outlives it cannot keep the thread.
    claim: Option<Arc<dyn Claim>>,
    queued: Position,
    synced: Position,
    drafts: VecDeque<Draft>,
    flight: Option<(Position, Flight)>,
    /// The append that the flight polls. It holds the claim, so closing must be able to drop it,
    /// whoever still waits for it.
    append: Arc<Mutex<Option<Pending<'static, ()>>>>,
    /// After a failed append nothing more may be written: the log would have a hole.
    failure: Option<StorageError>,
    note_bytes: usize,
}

pub struct Writer {
    pub log: Log,
    graph: &'static str,
    queue: Mutex<Queue>,
}

impl Writer {
    pub fn new(log: Log, graph: &'static str, claim: Box<dyn Claim>, at: Position) -> Self {
        let queue = Queue {
            claim: Some(claim.into()),
            queued: at,
            synced: at,
            drafts: VecDeque::new(),
            flight: None,
            append: Arc::default(),
            failure: None,
            note_bytes: 0,
        };
        Self { log, graph, queue: Mutex::new(queue) }
    }

    pub fn standing(&self) -> Option<Standing> {
        lock(&self.queue).queued.standing
    }

    /// Fails if nothing more can be written.
    pub fn check(&self) -> Result<(), StorageError> {
        let queue = lock(&self.queue);
        let is_over = || StorageError::new(StorageErrorKind::Lost, "the run is over");
        queue.failure.clone().or(queue.claim.is_none().then(is_over)).map_or(Ok(()), Err)
    }

    /// The bytes of the notes queued since the last call.
    pub fn take_note_bytes(&self) -> usize {
        std::mem::take(&mut lock(&self.queue).note_bytes)
    }

    pub fn queue_checkpoint(
        &self,
        step: u64,
        checkpoint: Checkpoint<&[u8]>,
        notes: &[u8],
        standing: Standing,
    ) {
        let mut queue = lock(&self.queue);
        let (at, seq) = (queue.queued, queue.queued.next_seq);
        let after = Position {
            next_seq: seq + 1,
            step,
            base_seq: if checkpoint.base.is_some() { seq } else { at.base_seq },
            visit_seq: if checkpoint.visit == step { seq } else { at.visit_seq },
            standing: Some(standing),
        };
        let entry = Record::seal(seq, after.header(), Some(checkpoint), notes);
        queue.queued = after;
        queue.drafts.push_back(Draft { after, body: Body::Sealed(entry) });
    }

    /// Queues notes that must land together, and with them a new standing.
    pub fn queue_notes(&self, notes: Vec<u8>, standing: Option<Standing>) {
        let queue = &mut *lock(&self.queue);
        queue.note_bytes += notes.len();
        queue.queued.standing = standing.or(queue.queued.standing);
        match queue.drafts.back_mut() {
            Some(Draft { after, body: Body::Notes(batch) })
                if batch.len() + notes.len() <= BATCH_BYTES =>
            {
                batch.extend(notes);
                *after = queue.queued;
            }
            _ => {
                queue.queued.next_seq += 1;
                queue.drafts.push_back(Draft { after: queue.queued, body: Body::Notes(notes) });
            }
        }
    }

    /// Waits until all that is queued now is synced.
    pub async fn flush(&self) -> Result<(), Error> {
        let target = lock(&self.queue).queued.next_seq;
        while let Some((after, flight)) = self.flight_towards(target)? {
            let result = flight.await;
            let mut queue = lock(&self.queue);
            if queue.flight.take_if(|(same, _)| same.next_seq == after.next_seq).is_some() {
                match result {
                    Ok(()) => queue.synced = after,
                    Err(error) => queue.failure = Some(error),
                }
            }
        }
        Ok(())
    }

    fn flight_towards(&self, target: u64) -> Result<Option<(Position, Flight)>, StorageError> {
        let queue = &mut *lock(&self.queue);
        if queue.synced.next_seq >= target {
            return Ok(None);
        }
        if let Some(failure) = &queue.failure {
            return Err(failure.clone());
        }
        if queue.flight.is_none() {
            let claim = queue.claim.clone().ok_or(StorageErrorKind::Lost)?;
            let Draft { after, body } = queue.drafts.pop_front().ok_or(StorageErrorKind::Lost)?;
            let entry = match body {
                Body::Sealed(entry) => entry,
                Body::Notes(notes) => {
                    Record::seal(after.next_seq - 1, after.header(), None, &notes)
                }
            };
            let changed = after.standing.filter(|_| after.standing != queue.synced.standing);
            let summary = changed.map(|standing| self.summary(standing));
            *lock(&queue.append) = Some(Box::pin(append(self.log.clone(), claim, entry, summary)));
            let append = queue.append.clone();
            let flight: Pending<'static, ()> = Box::pin(poll_fn(move |waker| {
                let lost = || Poll::Ready(Err(StorageErrorKind::Lost.into()));
                lock(&append).as_mut().map_or_else(lost, |append| append.as_mut().poll(waker))
            }));
            queue.flight = Some((after, flight.shared()));
        }
        Ok(queue.flight.clone())
    }

    fn summary(&self, Standing { status, wake_at, awaits_signal }: Standing) -> Summary {
        let (since, wake_at) = (Time::now().in_millis(), wake_at.map(Time::in_millis));
        Summary { graph: self.graph.to_owned(), status, since, wake_at, awaits_signal }
    }

    /// After a failed append, forgets what was queued, so that the failure itself can be noted.
    /// False if the back end is in no state for that.
    pub fn recover(&self) -> bool {
        let queue = &mut *lock(&self.queue);
        if queue.failure.take_if(|failure| failure.kind() == StorageErrorKind::Other).is_some() {
            queue.drafts.clear();
            queue.queued = queue.synced;
        }
        queue.failure.is_none() && queue.queued.next_seq > 0
    }

    pub async fn discard(&self, messages: &[u64]) -> Result<(), StorageError> {
        let claim = self.claim()?;
        with_retries(|| claim.discard(messages)).await
    }

    pub async fn trim(&self, first: Entry) -> Result<(), StorageError> {
        let claim = self.claim()?;
        with_retries(|| claim.trim(first.clone())).await
    }

    fn claim(&self) -> Result<Arc<dyn Claim>, StorageErrorKind> {
        lock(&self.queue).claim.clone().ok_or(StorageErrorKind::Lost)
    }

    /// Ends all writing, and hands over the claim to release or drop.
    pub fn close(&self) -> Option<Arc<dyn Claim>> {
        let mut queue = lock(&self.queue);
        queue.flight = None;
        lock(&queue.append).take();
        queue.claim.take()
    }
}

async fn append(
    log: Log,
    claim: Arc<dyn Claim>,
    entry: Entry,
    summary: Option<Summary>,
) -> Result<(), StorageError> {
    let error = match with_retries(|| claim.append(entry.clone(), summary.as_ref())).await {
        Err(error) if error.kind() == StorageErrorKind::Conflict => error,
        settled => return settled,
    };
    // An earlier try may have landed, with only its reply lost.
    let stored =
        with_retries(|| log.checkpointer.read(&log.thread, entry.seq..entry.seq + 1)).await?;
    if stored == [entry] { Ok(()) } else { Err(error) }
}
