use super::{Event, Outcome, StreamMode, Watch};
use crate::{
    context::Tap,
    error::{Error, ErrorKind},
    plumbing::lock,
    state::State,
};
use futures_util::{Stream, future::BoxFuture, stream::FusedStream};
use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};
use tokio::{sync::mpsc, task::AbortHandle};

type Item<S, F> = Result<Event<F, <S as State>::Update>, Error>;

/// The events of a run, ending with [`Event::Done`], [`Event::Paused`] or an error. Dropping it
/// cancels the run, but see [`finish_if_dropped`](Self::finish_if_dropped).
///
/// `F` is the form in which events carry the state: `Arc<S>` for a run that is `shared`.
#[must_use = "dropping the stream cancels the run"]
pub struct RunStream<S: State, F = S> {
    events: mpsc::UnboundedReceiver<Item<S, F>>,
    tap: Arc<Tap>,
    /// Its task only polls it. So a drop ends the run, and frees its thread, before it returns.
    run: Arc<Mutex<Option<BoxFuture<'static, ()>>>>,
    taken: usize,
    ended: bool,
    /// `None` if the run is to outlive the stream.
    task: Option<AbortHandle>,
}

impl<S: State, F> RunStream<S, F> {
    pub(super) fn spawn<R>(
        mode: StreamMode<S>,
        start: impl FnOnce(Arc<Tap>, Watch<S, Event<S>>) -> R,
    ) -> Self
    where
        F: From<S> + Send + 'static,
        R: Future<Output = Result<Outcome<F>, Error>> + Send + 'static,
    {
        // The tap bounds this channel.
        let (last, events) = mpsc::unbounded_channel();
        let (reports, updates) = (last.clone(), last.clone());
        let tap =
            Arc::new(Tap::new(mode.wanted(), move |it| _ = reports.send(Ok(Event::of_report(it)))));
        let run =
            start(tap.clone(), mode.watch(move |event| _ = updates.send(Ok(event.convert()))));
        let run: BoxFuture<'static, ()> = Box::pin(async move {
            let mut last = Last::<S, F>(Some(last));
            let outcome = run.await.map(Event::of_outcome);
            last.0.take().map(|last| last.send(outcome));
        });
        let run = Arc::new(Mutex::new(Some(run)));
        let polled = run.clone();
        let task = tokio::spawn(poll_fn(move |waker| {
            lock(&polled).as_mut().map_or(Poll::Ready(()), |run| run.as_mut().poll(waker))
        }));
        Self { events, tap, run, taken: 0, ended: false, task: Some(task.abort_handle()) }
    }

    /// Lets the run go on to its end if the stream is dropped, as when a browser leaves in the
    /// middle of a reply. On a thread, the snapshot then tells how it ended.
    pub fn finish_if_dropped(mut self) -> Self {
        self.task = None;
        self
    }

    /// The next event, without the need to import `StreamExt`.
    pub async fn next(&mut self) -> Option<Item<S, F>> {
        poll_fn(|waker| Pin::new(&mut *self).poll_next(waker)).await
    }
}

/// Ends the stream with an error if the run unwinds before it has an outcome.
struct Last<S: State, F>(Option<mpsc::UnboundedSender<Item<S, F>>>);

impl<S: State, F> Drop for Last<S, F> {
    fn drop(&mut self) {
        if let Some(last) = self.0.take() {
            _ = last
                .send(Err(Error::new(ErrorKind::Panic, "the run's task ended before the run did")));
        }
    }
}

impl<S: State, F> Stream for RunStream<S, F> {
    type Item = Item<S, F>;

    fn poll_next(mut self: Pin<&mut Self>, waker: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.ended {
            return Poll::Ready(None);
        }
        let item = ready!(self.events.poll_recv(waker));
        self.taken = self.taken.wrapping_add(1);
        self.tap.make_room(self.taken);
        self.ended = matches!(item, None | Some(Err(_) | Ok(Event::Done(_) | Event::Paused(_))));
        if self.ended {
            // A tool may have kept its context, and go on emitting.
            self.events.close();
            self.tap.stop_waiting();
        }
        Poll::Ready(item)
    }
}

impl<S: State, F> FusedStream for RunStream<S, F> {
    fn is_terminated(&self) -> bool {
        self.ended
    }
}

impl<S: State, F> Drop for RunStream<S, F> {
    fn drop(&mut self) {
        if let Some(task) = &self.task {
            task.abort();
            lock(&self.run).take();
        }
        self.tap.stop_waiting();
    }
}

impl<S: State, F> std::fmt::Debug for RunStream<S, F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RunStream").field("ended", &self.ended).finish_non_exhaustive()
    }
}
