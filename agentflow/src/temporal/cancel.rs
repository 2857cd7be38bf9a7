//! Cancelling a thread's run, wherever it stands.

use crate::{AnyThread, Error, ErrorKind, Place, RunStatus};
use futures_util::TryStreamExt;
use std::{future::ready, time::Duration};
use tokio::time::{Instant, sleep};

/// The wait after the run has moved under a try.
const RETRY: Duration = Duration::from_millis(50);

/// Abandons the thread's last run, and never one that follows it. `abandon` does that for a run at
/// rest, if the thread is at the place given.
///
/// One write decides each way, so a caller who dies leaves nothing half done.
pub async fn cancel_run<F: Future<Output = Result<(), Error>>>(
    thread: &AnyThread,
    patience: Duration,
    abandon: impl Fn(Option<Place>) -> F,
) -> Result<(), Error> {
    let (began, mut target) = (Instant::now(), None);
    loop {
        let cancelled = match thread.runs().try_next().await? {
            // A thread of format 1 has no run until it is taken up.
            None => abandon(None).await,
            Some(run) if *target.get_or_insert(run.id) != run.id => Ok(()),
            Some(run) => match run.status {
                RunStatus::Done | RunStatus::Abandoned | RunStatus::Superseded => Ok(()),
                status => {
                    let mut begun = thread.calls().try_filter(|call| ready(call.run.is_some()));
                    match begun.try_next().await? {
                        Some(call) if status == RunStatus::Running && call.run == target => {
                            thread.cancel_and_abandon(call.id).await
                        }
                        _ => abandon(run.last_step.map(Place::Step)).await,
                    }
                }
            },
        };
        let may_pass = |error: &Error| {
            matches!(error.kind(), ErrorKind::Busy | ErrorKind::Moved | ErrorKind::NotOpen)
        };
        if !cancelled.as_ref().is_err_and(may_pass) || began.elapsed() > patience {
            return cancelled;
        }
        sleep(RETRY).await;
    }
}
