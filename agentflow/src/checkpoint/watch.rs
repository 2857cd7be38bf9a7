use futures_util::{Stream, StreamExt, stream, stream::BoxStream};
use std::{fmt, time::Duration};

/// How often to look at one thread, where the storage cannot tell of changes.
pub(super) const POLL_ONE: Duration = Duration::from_millis(200);

/// How often to look at all threads there.
pub(super) const POLL_ALL: Duration = Duration::from_secs(1);

pub(super) fn poll_period(thread: Option<&str>) -> Duration {
    if thread.is_some() { POLL_ONE } else { POLL_ALL }
}

/// Tells a waiter when to look again. It may wake when nothing has changed.
pub struct Watch(BoxStream<'static, ()>);

impl Watch {
    /// Wakes at each item. The stream must not miss a change made while nobody polls it.
    pub fn new(changes: impl Stream<Item = ()> + Send + 'static) -> Self {
        Self(changes.chain(stream::pending()).boxed())
    }

    /// Wakes by the clock, for storage that cannot tell of changes.
    pub fn every(period: Duration) -> Self {
        Self::new(stream::repeat(period).then(tokio::time::sleep))
    }

    /// Waits until something may have changed since the last call. It is safe to cancel.
    pub async fn changed(&mut self) {
        self.0.next().await;
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}
