//! Bounding what a thread reads and stores: snapshots within a step, pruning and deleting.

use super::{AnyThread, any::no_thread, load::Trail};
use crate::{
    checkpoint::{StorageErrorKind, Summary, Topic, with_retries},
    error::{Error, ErrorKind},
    log::{Id, Log, Writer},
};

/// Stores a snapshot in the middle of a step, if its notes have piled up. The state is taken from
/// the log, as the step's tasks have the typed one.
pub async fn snapshot_if_due(writer: &Writer) -> Result<(), Error> {
    let is_due = || {
        let mut thread = writer.thread();
        thread.budget().is_spent(0) && !thread.is_checking() && !thread.is_spoilt()
    };
    let Some(log) = writer.log().filter(|_| is_due()) else { return Ok(()) };
    let _alone = writer.take_turn(Id::UNKNOWN).await;
    if !is_due() {
        return Ok(());
    }
    writer.flush().await?;
    let trail = match Trail::latest(log).await {
        // A snapshot only saves time later, so the run must not fail for want of one.
        Err(error) if error.kind() == ErrorKind::Storage => None,
        trail => trail?,
    };
    let Some(trail) = trail else { return Ok(()) };
    let (Some(restored), Some(head)) = (trail.restore()?, trail.head()) else { return Ok(()) };
    let mut thread = writer.thread();
    let repeated = restored.head.size() - restored.head.base.map_or(0, |base| base.state.len());
    let size = restored.image.size() + repeated + thread.facts_size(true);
    if thread.next_step() != restored.step + 1 || !thread.budget().weigh(size, 0) {
        return Ok(());
    }
    let state = restored.image.to_bytes();
    thread.snapshot(restored.with_base(restored.head, &state), head.committed_at())
}

/// Makes the oldest of the newest `keep` steps the first record of the log.
pub async fn prune(log: &Log, writer: &Writer, keep: u64) -> Result<(), Error> {
    let last = log.tip().await?.ok_or_else(no_thread)?.last;
    let Some(oldest) = last.header.step.and_then(|step| (step + 1).checked_sub(keep.max(1))) else {
        return Ok(());
    };
    let Some(record) = log.find(oldest, &last).await?.filter(|it| it.seq > 0) else {
        return Ok(());
    };
    let trail = Trail::up_to(log, record).await?.ok_or_else(no_thread)?;
    let Some(restored) = trail.restore()? else { return Ok(()) };
    let (state, thread) = (restored.image.to_bytes(), writer.thread().mark());
    let checkpoint = restored.with_base(restored.head, &state);
    Ok(writer.trim(trail.last().as_snapshot(checkpoint, &trail.facts()?, thread)?).await?)
}

impl AnyThread {
    /// Deletes all but the newest `keep` steps, at least one, and the runs that ended before them.
    /// The state, labels, request ids and the run that has not finished are kept.
    pub async fn prune(&self, keep: u64) -> Result<(), Error> {
        let pruned = async {
            let claimed = self.claim().await?;
            claimed.end(prune(&self.log, &claimed.writer, keep).await).await
        };
        self.blamed(pruned.await)
    }

    /// Deletes the thread with its history, runs, labels, signals and queued input, even one that
    /// no longer opens.
    pub async fn delete(&self) -> Result<(), Error> {
        self.delete_if(|_| true, None).await.map(drop)
    }

    /// Deletes it if its summary passes `test` under the claim, and it has no message of the topic
    /// `unless_posted`. Says whether it did.
    pub(super) async fn delete_if(
        &self,
        test: impl FnOnce(Option<&Summary>) -> bool,
        unless_posted: Option<Topic>,
    ) -> Result<bool, Error> {
        let claimed = self.blamed(self.log.claim().await)?;
        let (claim, summary) = (claimed.claim, claimed.head.map(|head| head.summary));
        let deleted = async {
            summary.as_ref().map_or(Ok(()), |summary| self.access.check(summary))?;
            if !test(summary.as_ref()) {
                return Ok(false);
            }
            match with_retries(|| claim.delete(unless_posted)).await {
                Err(error) if error.kind() == StorageErrorKind::Conflict => Ok(false),
                deleted => Ok(deleted.map(|()| true)?),
            }
        };
        let deleted = deleted.await;
        _ = claim.release().await;
        self.blamed(deleted)
    }
}
