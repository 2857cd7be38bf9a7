//! Runs `#[spawn]` nodes where blocking holds up no timer, lease or other run.
//!
//! Each poll of such a node is a job for tokio's blocking pool. So a node that waits takes no
//! thread, and one that blocks takes none of the runtime's workers.

use crate::context::{CurrentSpan, poll_offloaded};
use std::{
    pin::Pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll, Wake, Waker},
};
use tokio::{
    runtime::Handle,
    sync::{Notify, Semaphore, SemaphorePermit},
    task::AbortHandle,
};

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, Into::into));

/// What the `#[spawn]` nodes of one run share.
pub struct Offload {
    /// More tasks than cores would only slow each other down, and run into their timeouts.
    cores: Semaphore,
    ended: Arc<Notify>,
}

/// A node's future, which says so once it has let go of the state.
struct Try<F> {
    future: Pin<Box<F>>,
    _then: NotifyOnDrop,
}

struct NotifyOnDrop(Arc<Notify>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

/// Keeps a poll that has not begun from ever running.
struct AbortOnDrop(AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[derive(Default)]
struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

impl Offload {
    pub fn new() -> Self {
        let workers = Handle::try_current().map_or(1, |runtime| runtime.metrics().num_workers());
        Self { cores: Semaphore::new(workers.max(*CORES)), ended: Arc::default() }
    }

    pub async fn core(&self) -> SemaphorePermit<'_> {
        self.cores.acquire().await.expect("the semaphore is never closed")
    }

    pub async fn a_try_has_ended(&self) {
        self.ended.notified().await;
    }

    /// Dropping this drops `future`: at once, or when the poll that it is in returns.
    pub async fn run<F>(&self, core: SemaphorePermit<'_>, future: F) -> F::Output
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let (woken, mut core) = (Arc::new(Woken::default()), core);
        let mut node = Try { future: Box::pin(future), _then: NotifyOnDrop(self.ended.clone()) };
        loop {
            let (waker, span) = (Waker::from(woken.clone()), CurrentSpan::get());
            let job = tokio::task::spawn_blocking(move || {
                let (_entered, mut node) = (span.enter(), node);
                let waker = &mut Context::from_waker(&waker);
                (poll_offloaded(|| node.future.as_mut().poll(waker)), node)
            });
            let _abort = AbortOnDrop(job.abort_handle());
            node = match job.await.map_err(|error| error.try_into_panic()) {
                Ok((Poll::Ready(output), _)) => return output,
                Ok((Poll::Pending, node)) => node,
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                // The runtime is shutting down, and is about to drop this task too.
                Err(Err(_)) => std::future::pending().await,
            };
            drop(core);
            woken.0.notified().await;
            core = self.core().await;
        }
    }
}
