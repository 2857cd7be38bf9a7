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

    /// If the last runner died, records an attempt before anything runs. Fails if that attempt must
    /// wait, or none is left.
    pub async fn count_attempt(&self) -> Result<(), Error> {
        let verdict = {
            let mut thread = self.writer.thread();
            let earlier = thread.facts().attempts;
            if !self.took_over || thread.status() != Status::Running {
                return Ok(());
            }
            if earlier < MAX_ATTEMPTS {
                thread.note([Note::Attempt(Time::now().after(backoff(earlier)))])?;
                if earlier == 0 { Ok(()) } else { Err(not_due(BACKING_OFF)) }
            } else {
                let message = format!(
                    "its process died at each of {MAX_ATTEMPTS} attempts to recover it, with no \
                     progress between them, so a node may be what kills it; `resume` tries again"
                );
                let error = Error::new(ErrorKind::Crashed, message).at_step(thread.next_step());
                thread.stand(Some(Note::Failed((&error).into())), Status::Failed)?;
                Err(error)
            }
        };
        self.writer.flush().await.and(verdict)
    }
}
