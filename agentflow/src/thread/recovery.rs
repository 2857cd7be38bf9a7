//! Deciding whether a thread is to be woken, and how often a run that kills its process is.

use super::claim::Claimed;
use crate::{
    checkpoint::{Status, Topic},
    error::{Error, ErrorKind},
    log::{Note, Time},
};
use std::time::Duration;

/// How often a run is recovered without making progress, before it is failed.
pub const MAX_ATTEMPTS: u32 = 5;

/// The wait before the attempt that follows `earlier` ones: none, and then 1, 2, 4 and 8 seconds.
fn backoff(earlier: u32) -> Duration {
    earlier.checked_sub(1).map_or(Duration::ZERO, |doublings| Duration::from_secs(1 << doublings))
}

fn not_due(why: &'static str) -> Error {
    Error::new(ErrorKind::NotDue, why)
}

const BACKING_OFF: &str = "its last runner died, and the next attempt waits until its `wake_at`";

fn crashed(step: u64) -> Error {
    let message = format!(
        "its process died at each of {MAX_ATTEMPTS} attempts to recover it, with no progress \
         between them, so a node may be what kills it; `resume` tries again"
    );
    Error::new(ErrorKind::Crashed, message).at_step(step)
}

impl Claimed {
    /// Whether a paused thread has a timer that is past or a signal that has come.
    pub async fn has_news(&self) -> Result<bool, Error> {
        if self.has_messages {
            self.writer.read_awaited_signals().await?;
        }
        Ok(self.writer.thread().any_news(Time::now()))
    }

    pub async fn check_due(&self) -> Result<(), Error> {
        let (status, retry_at) = {
            let thread = self.writer.thread();
            (thread.status(), thread.facts().retry_at)
        };
        if self.has_crashed {
            return Err(crashed(self.writer.thread().next_step()));
        }
        if status == Status::Running {
            return retry_at
                .is_none_or(Time::is_past)
                .then_some(())
                .ok_or_else(|| not_due(BACKING_OFF));
        }
        if status == Status::Paused && self.has_news().await? {
            return Ok(());
        }
        // What made it look due must go: doubles in the inbox, or a summary that names no signal.
        if self.summary.iter().any(|summary| summary.awaits.contains(&Topic::ANY_SIGNAL)) {
            self.writer.thread().restate_summary();
        }
        self.writer.flush().await?;
        Err(not_due("it was not left running, and nothing is due"))
    }

    /// Records that the last runner died: as an attempt to recover its run, or as the run's failure
    /// if none is left. Any claim does so at once, since only the first is told of the death.
    pub async fn count_death(&mut self) -> Result<(), Error> {
        {
            let mut thread = self.writer.thread();
            let earlier = thread.facts().attempts;
            if thread.status() != Status::Running {
                return Ok(());
            }
            if earlier < MAX_ATTEMPTS {
                thread.note([Note::Attempt(Time::now().after(backoff(earlier)))])?;
            } else {
                let error = crashed(thread.next_step());
                thread.stand(Some(Note::Failed((&error).into())), Status::Failed)?;
                self.has_crashed = true;
            }
        }
        self.writer.flush().await
    }
}
