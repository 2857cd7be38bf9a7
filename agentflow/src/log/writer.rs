//! The I/O around an [`OpenThread`], which all the tasks and subgraphs of a run share.
//!
//! Records are made without waiting, and whoever waits for them drives the one commit in flight.
//! So notes made at once share a sync, and a task that is cancelled holds nobody up.

use super::{Id, Log, OpenThread, outbox::Mark};
use crate::{
    checkpoint::{
        Claim, Commit, Entry, Pending, Status, StorageError, StorageErrorKind, with_retries,
    },
    error::Error,
    plumbing::lock,
};
use futures_util::{FutureExt, StreamExt, TryStreamExt, future::Shared, stream};
use std::{
    collections::HashMap,
    future::poll_fn,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard},
    task::Poll,
};
use tokio::sync::SetOnce;

/// How many signals of one key are read at a time.
const SIGNAL_PAGE: usize = 16;

/// How many keys are looked up at once.
const KEYS_AT_ONCE: usize = 16;

pub struct Writer {
    /// `None` for the tasks of a run in memory.
    log: Option<Log>,
    thread: Mutex<OpenThread>,
    /// Locked before `thread`, where both are.
    link: Mutex<Link>,
    /// Set once the call's command has landed.
    accepted: SetOnce<()>,
    /// Set once a record has landed after which no recovery attempt is counted.
    recovered: SetOnce<()>,
    turns: Mutex<HashMap<Id, Arc<tokio::sync::Mutex<()>>>>,
}

type InFlight = Shared<Pending<'static, ()>>;

#[derive(Default)]
struct Link {
    /// Gone once the call is over, so that a task which outlives it cannot keep the thread.
    claim: Option<Arc<dyn Claim>>,
    landed: Option<Mark>,
    /// With where it ends, and whether it gives the claim up.
    in_flight: Option<(Mark, bool, InFlight)>,
    /// The commit that `in_flight` polls. It holds the claim, so closing must be able to drop it,
    /// whoever still waits for it.
    commit: Arc<Mutex<Option<Pending<'static, ()>>>>,
    /// After a failed commit nothing more may be written: the log would have a hole.
    failure: Option<StorageError>,
    /// The commit that empties the outbox gives the claim up.
    is_finishing: bool,
}

/// Gives the thread up when it is dropped, whatever tasks of the run are still winding down.
pub struct ClaimGuard(Arc<Writer>);

impl Deref for ClaimGuard {
    type Target = Arc<Writer>;

    fn deref(&self) -> &Arc<Writer> {
        &self.0
    }
}

impl Drop for ClaimGuard {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Writer {
    fn with(log: Option<Log>, thread: OpenThread, claim: Option<Arc<dyn Claim>>) -> Self {
        let link = Mutex::new(Link { claim, landed: thread.landed(), ..Link::default() });
        let (accepted, recovered, turns) = Default::default();
        Self { log, thread: Mutex::new(thread), link, accepted, recovered, turns }
    }

    pub fn in_memory() -> Self {
        Self::with(None, OpenThread::in_memory(), None)
    }

    pub fn claimed(log: Log, thread: OpenThread, claim: Arc<dyn Claim>) -> ClaimGuard {
        ClaimGuard(Arc::new(Self::with(Some(log), thread, Some(claim))))
    }

    /// For a reader that wants to know what a runner would find. It cannot write.
    pub fn read_only(log: Log, thread: OpenThread) -> Self {
        Self::with(Some(log), thread, None)
    }

    pub fn log(&self) -> Option<&Log> {
        self.log.as_ref()
    }

    pub fn thread(&self) -> MutexGuard<'_, OpenThread> {
        lock(&self.thread)
    }

    /// Fails if nothing more can be written, so that no work begins which could not be recorded.
    pub fn check(&self) -> Result<(), StorageError> {
        if self.log.is_none() {
            return Ok(());
        }
        match &*lock(&self.link) {
            Link { failure: Some(failure), .. } => Err(failure.clone()),
            Link { claim: Some(claim), .. } if claim.is_lost() => {
                Err(StorageErrorKind::Lost.into())
            }
            Link { claim: Some(_), .. } => Ok(()),
            _ => Err(StorageError::new(StorageErrorKind::Lost, "the run is over")),
        }
    }

    /// Waits until every record made so far is synced.
    pub async fn flush(&self) -> Result<(), Error> {
        let target = self.thread().drafts();
        while let Some((mark, releases, in_flight)) = self.commit_towards(target)? {
            let result = in_flight.await;
            let link = &mut *lock(&self.link);
            if link.in_flight.take_if(|(same, ..)| same.drafts == mark.drafts).is_none() {
                continue;
            }
            match (result, link.landed) {
                (Ok(()), _) => {
                    link.landed = Some(mark);
                    link.claim.take_if(|_| releases);
                    if self.thread().facts().attempts == 0 {
                        _ = self.recovered.set(());
                    }
                }
                (Err(error), landed) => {
                    link.failure = Some(error);
                    landed.inspect(|landed| self.thread().spoil(*landed));
                }
            }
        }
        Ok(())
    }

    fn commit_towards(&self, target: u64) -> Result<Option<(Mark, bool, InFlight)>, StorageError> {
        let Some(log) = &self.log else { return Ok(None) };
        let link = &mut *lock(&self.link);
        if let Some(failure) = &link.failure {
            return Err(failure.clone());
        }
        if link.landed.is_none_or(|landed| landed.drafts >= target) {
            return Ok(None);
        }
        if link.in_flight.is_none() {
            let claim = link.claim.clone().ok_or(StorageErrorKind::Lost)?;
            let mut thread = self.thread();
            let (mut commit, mark) = thread.take_commit().ok_or(StorageErrorKind::Lost)?;
            commit.release = link.is_finishing && thread.drafts() == mark.drafts;
            let releases = commit.release;
            *lock(&link.commit) = Some(Box::pin(land(log.clone(), claim, commit)));
            let commit = link.commit.clone();
            let in_flight: Pending<'static, ()> = Box::pin(poll_fn(move |waker| {
                let lost = || Poll::Ready(Err(StorageErrorKind::Lost.into()));
                lock(&commit).as_mut().map_or_else(lost, |commit| commit.as_mut().poll(waker))
            }));
            link.in_flight = Some((mark, releases, in_flight.shared()));
        }
        Ok(link.in_flight.clone())
    }

    /// Flushes, and says that the call's command has landed, unless that is still held back.
    pub async fn flush_command(&self) -> Result<(), Error> {
        let is_recorded = !self.thread().is_checking();
        self.flush().await?;
        if is_recorded {
            _ = self.accepted.set(());
        }
        Ok(())
    }

    /// The status in the last record that is known to have landed.
    pub fn landed_status(&self) -> Option<Status> {
        lock(&self.link).landed.map(|landed| landed.position.status)
    }

    pub fn is_accepted(&self) -> bool {
        self.accepted.initialized()
    }

    pub async fn accepted(&self) {
        self.accepted.wait().await;
    }

    /// Waits until a run that is being recovered has made progress.
    pub async fn recovered(&self) {
        let is_suspect = self.thread().facts().attempts > 0;
        if is_suspect {
            self.recovered.wait().await;
        }
    }

    /// Flushes, and gives the claim up in the same commit.
    pub async fn flush_last(&self) -> Result<(), Error> {
        lock(&self.link).is_finishing = true;
        self.flush().await
    }

    /// Flushes and gives the thread up, so that any process can claim it as soon as this returns.
    pub async fn finish(&self) -> Result<(), Error> {
        let flushed = self.flush_last().await;
        self.release().await;
        flushed
    }

    /// Gives the thread up without storing what is left in the outbox.
    pub async fn release(&self) {
        if let Some(claim) = self.close() {
            // A claim that cannot be released runs out by itself.
            _ = claim.release().await;
        }
    }

    fn close(&self) -> Option<Arc<dyn Claim>> {
        let mut link = lock(&self.link);
        link.in_flight = None;
        lock(&link.commit).take();
        link.claim.take()
    }

    /// After a failed commit, allows the failure itself to be recorded. False if the back end is in
    /// no state for that.
    pub fn recover(&self) -> bool {
        let link = &mut *lock(&self.link);
        link.failure.take_if(|failure| failure.kind() == StorageErrorKind::Other);
        link.failure.is_none() && link.claim.is_some() && self.thread().exists()
    }

    /// The thread for its next call, if the claim is given up and all has landed.
    pub fn take_warm(&self) -> Option<OpenThread> {
        let link = lock(&self.link);
        let mut thread = self.thread();
        let has_landed = link.landed.is_some_and(|landed| landed.drafts == thread.drafts());
        let is_over = link.claim.is_none() && link.failure.is_none() && has_landed;
        is_over.then(|| std::mem::replace(&mut *thread, OpenThread::empty()))?.into_warm()
    }

    pub async fn trim(&self, first: Entry) -> Result<(), StorageError> {
        let claim = lock(&self.link).claim.clone().ok_or(StorageErrorKind::Lost)?;
        with_retries(|| claim.trim(first.clone(), &[])).await
    }

    /// Waits until no other call holds `id`.
    pub async fn take_turn(&self, id: Id) -> impl Sized + Send + use<> {
        let turn = {
            let mut turns = lock(&self.turns);
            if turns.len() == turns.capacity() {
                turns.retain(|_, turn| Arc::strong_count(turn) > 1);
                let kept = turns.len();
                turns.reserve(kept);
            }
            turns.entry(id).or_default().clone()
        };
        turn.lock_owned().await
    }

    /// Reads the oldest signals of `key` from the inbox. An outage ends the call as it does in a
    /// commit: the run is left to be recovered, and not failed, which would let other input replace it.
    pub async fn read_signals(&self, key: &str) -> Result<(), Error> {
        self.fill_signals(key).await.inspect_err(|error| {
            let cause = error.downcast_ref::<StorageError>();
            if let Some(outage) = cause.filter(|it| it.kind() == StorageErrorKind::Transient) {
                lock(&self.link).failure.get_or_insert_with(|| outage.clone());
            }
        })
    }

    async fn fill_signals(&self, key: &str) -> Result<(), Error> {
        let Some(log) = &self.log else { return Ok(()) };
        // Signals that are taken may still be in the inbox, and hide those behind them.
        let mut limit = SIGNAL_PAGE;
        loop {
            let signals = log.signals(key, limit).await?;
            for (message, signal) in signals.iter().filter(|(_, signal)| signal.is_retry) {
                let is_new = !self.thread().has_taken(*message);
                if is_new && log.has_received(*message, signal.at).await? {
                    self.thread().drop_double(*message);
                }
            }
            let (is_all, mut thread) = (signals.len() < limit, self.thread());
            thread.fill_signals(key, signals);
            if is_all || thread.has_signal(key) {
                return Ok(());
            }
            limit *= 2;
        }
    }

    /// The same, for every key that the thread waits for.
    pub async fn read_awaited_signals(&self) -> Result<(), Error> {
        let keys = self.thread().awaited_keys();
        let reads = stream::iter(keys).map(|key| async move { self.read_signals(&key).await });
        reads.buffer_unordered(KEYS_AT_ONCE).try_collect().await
    }
}

async fn land(log: Log, claim: Arc<dyn Claim>, commit: Commit) -> Result<(), StorageError> {
    use StorageErrorKind::{Conflict, Lost};
    let error = match with_retries(|| claim.commit(&commit)).await {
        Err(error) if error.kind() == Conflict || commit.release && error.kind() == Lost => error,
        settled => return settled,
    };
    // An earlier try may have landed, with only its reply lost.
    let Some(last) = commit.entries.last() else { return Err(error) };
    let stored =
        with_retries(|| log.checkpointer.read(&log.thread, last.seq..last.seq + 1)).await?;
    if stored.first() == Some(last) { Ok(()) } else { Err(error) }
}
