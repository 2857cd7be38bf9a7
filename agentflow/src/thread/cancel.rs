//! Cancelling a call, whoever runs it. The request goes through the inbox, since only the holder of
//! the claim may record how a call ended.

use super::{AnyThread, claim::Claimed, edit::abandon};
use crate::{
    checkpoint::Status,
    error::{Error, ErrorKind},
    log::{CallId, CallRecord, Cancel, Opening, RunStatus},
};
use std::time::Duration;
use tokio::time::{Instant, timeout};

/// How long a cancel waits for a runner to let go. It outlasts a dead runner's lease.
const PATIENCE: Duration = Duration::from_secs(15);

impl AnyThread {
    /// Cancels a call that is queued, was left running, or is run by a [host](crate::host) in any
    /// process. Its step in flight is dropped, and the thread stays [`Stopped`](Status::Stopped).
    ///
    /// It fails with [`ErrorKind::NotOpen`] if the call ended first. A runner that is no host does
    /// not hear of it: after 15 s this gives [`ErrorKind::Busy`], and the request stands.
    pub async fn cancel(&self, call: CallId) -> Result<(), Error> {
        self.request_cancel(call, false).await?;
        self.await_cancel(call).await
    }

    /// Like [`cancel`](Self::cancel), but a call that is running has its run
    /// [abandoned](super::Thread::abandon), so that the thread is done.
    pub async fn cancel_and_abandon(&self, call: CallId) -> Result<(), Error> {
        self.request_cancel(call, true).await?;
        self.await_cancel(call).await
    }

    pub(crate) async fn request_cancel(&self, call: CallId, abandons: bool) -> Result<(), Error> {
        let requested = async {
            match self.existing_call(call).await?.status() {
                RunStatus::Queued | RunStatus::Running => {
                    self.log.post(Cancel { call: call.0, abandons }.seal()?).await
                }
                _ => Err(has_ended(call)),
            }
        };
        self.blamed(requested.await)
    }

    pub(crate) async fn await_cancel(&self, call: CallId) -> Result<(), Error> {
        let cancelled = async {
            let (deadline, mut watch) = (Instant::now() + PATIENCE, self.log.watch().await?);
            loop {
                let settled = self.settle().await;
                match (self.existing_call(call).await?.status(), settled) {
                    (RunStatus::Stopped | RunStatus::Abandoned, _) => return Ok(()),
                    (RunStatus::Queued | RunStatus::Running, Err(error))
                        if error.kind() != ErrorKind::Busy || Instant::now() > deadline =>
                    {
                        return Err(error);
                    }
                    (RunStatus::Queued | RunStatus::Running, _) => {}
                    _ => return Err(has_ended(call)),
                }
                // A lease that runs out tells nobody.
                _ = timeout(Duration::from_millis(500), watch.changed()).await;
            }
        };
        self.blamed(cancelled.await)
    }

    /// Records the cancels that have been asked for, as every claim does.
    pub(crate) async fn settle(&self) -> Result<(), Error> {
        self.claim().await?.end(Ok(())).await
    }
}

fn has_ended(call: CallId) -> Error {
    Error::new(ErrorKind::NotOpen, format!("the call {call} has ended"))
}

impl Claimed {
    pub async fn settle_cancels(&self) -> Result<(), Error> {
        let cancels = if self.has_messages { self.log.cancels().await? } else { Vec::new() };
        if cancels.is_empty() || self.summary.is_none() {
            return Ok(());
        }
        let mut queue = self.log.queued(usize::MAX).await?;
        for (message, Cancel { call, abandons }) in cancels {
            let mut thread = self.writer.thread();
            if thread.facts().open_call().is_some_and(|open| open.start.id == call) {
                match abandons {
                    true => abandon(&mut thread, Opening::default())?,
                    false => thread.stand(None, Status::Stopped)?,
                }
            } else if let Some(at) = queue.iter().position(|queued| queued.call.id == call) {
                thread.archive(CallRecord::never_begun(queue.swap_remove(at).call, None))?;
                thread.discard([CallId(call).message()]);
            }
            thread.discard([message]);
        }
        self.writer.flush().await
    }
}
