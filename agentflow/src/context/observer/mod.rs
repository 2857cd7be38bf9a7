//! A run's spans and metrics. Whether anyone listens is asked once, as the run begins.

#[cfg(not(feature = "telemetry"))]
mod absent;
#[cfg(feature = "telemetry")]
mod present;

#[cfg(not(feature = "telemetry"))]
pub use absent::{CurrentSpan, Observer, Part};
#[cfg(feature = "telemetry")]
pub use present::{CurrentSpan, Observer, Part};

use std::{future::poll_fn, pin::Pin};

impl Part {
    /// Does `work` within the part, if there is one.
    pub fn around<F: Future>(
        part: Option<&Self>,
        mut work: Pin<&mut F>,
    ) -> impl Future<Output = F::Output> {
        poll_fn(move |waker| {
            let _entered = part.map(Self::enter);
            work.as_mut().poll(waker)
        })
    }
}
