use crate::error::NodeError;
use backon::{BackoffBuilder, ExponentialBuilder};
use std::time::Duration;

/// A node's `#[retry]`, `#[timeout]` and `#[concurrency]`, as evaluated for one step.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub retry: Retry,
    pub timeout: Option<Duration>,
    pub concurrency: Option<usize>,
    /// Its `#[on_error]` is given panics too.
    pub recovers_panics: bool,
}

/// How a node is tried again: `#[retry(Retry::times(5).backoff(first, longest))]`.
///
/// `#[retry(n)]` is short for `Retry::times(n)`.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Retry {
    times: u32,
    first: Duration,
    longest: Duration,
    when: fn(&NodeError) -> bool,
}

impl Retry {
    /// Up to this many more tries, after waits that double from 100 ms to at most 30 s.
    pub const fn times(times: u32) -> Self {
        let (first, longest) = (Duration::from_millis(100), Duration::from_secs(30));
        Self { times, first, longest, when: |_| true }
    }

    /// Sets the first wait and the longest. Jitter makes each up to twice as long.
    pub const fn backoff(self, first: Duration, longest: Duration) -> Self {
        Self { first, longest, ..self }
    }

    /// Tries again only after errors that pass this test.
    pub const fn when(self, when: fn(&NodeError) -> bool) -> Self {
        Self { when, ..self }
    }

    pub(crate) fn is_some(&self) -> bool {
        self.times > 0
    }

    /// The wait after try number `attempt` failed, if another is to follow.
    pub(crate) fn delay(&self, attempt: u32, error: &NodeError) -> Option<Duration> {
        if attempt > self.times || error.is_permanent() || !(self.when)(error) {
            return None;
        }
        let delays = ExponentialBuilder::new()
            .with_min_delay(self.first.min(self.longest))
            .with_max_delay(self.longest)
            .with_jitter()
            .without_max_times();
        // Past 128 doublings, any wait has reached the longest.
        delays.build().nth(attempt.min(128) as usize - 1)
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::times(0)
    }
}

impl From<u32> for Retry {
    fn from(times: u32) -> Self {
        Self::times(times)
    }
}
