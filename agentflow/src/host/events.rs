//! What a host tells of the calls that it runs.

use super::{Call, Format};
use crate::{
    checkpoint::Listing,
    codec::Payload,
    context::{Origin, Phase},
    error::Error,
    log::Segment,
    run::Pause,
};
use futures_util::future::BoxFuture;

/// Hears of each call that a host is about to run. No method here or of a [`Sink`] may block.
pub trait Listener<F: Format>: Send + Sync + 'static {
    /// Gives the sink for the call's events, if they are wanted. A call that brings answers may
    /// still be refused after this: its sink then ends with [`Ending::Refused`].
    fn begin(&self, call: &Call) -> Option<Box<dyn Sink<F>>>;

    /// Is awaited before the host wakes a thread unasked. After an error the thread is left alone,
    /// until a later look. [`NotDue`](crate::ErrorKind::NotDue) and `Busy` are no trouble.
    fn before_wake<'a>(&'a self, _thread: &'a Listing) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }

    /// The host could not list, wake or erase threads, and will try again.
    fn trouble(&self, _error: &Error) {}
}

/// Takes the events of one call. The run never waits for it.
pub trait Sink<F: Format>: Send + Sync + 'static {
    /// Which events to make. The answer must not change.
    fn wanted(&self) -> Wanted;

    /// One event.
    fn event(&self, event: HostEvent<F::Value>);

    /// The last thing that it hears. The thread has been given up by then.
    fn end(&self, ending: Ending<'_, F::Value>);
}

/// Which events a [`Sink`] gets, as [`StreamMode`](crate::StreamMode) says for a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wanted {
    /// [`HostEvent::Update`].
    pub updates: bool,
    /// [`HostEvent::Values`].
    pub values: bool,
    /// [`HostEvent::Task`].
    pub tasks: bool,
    /// [`HostEvent::Custom`].
    pub custom: bool,
}

/// An [`Event`](crate::Event), with states and updates as `V`, or as why they cannot be.
#[derive(Debug)]
#[non_exhaustive]
pub enum HostEvent<V> {
    /// The call's command has been recorded. Other events come first only while answers are checked.
    Accepted,
    /// A task's update, once its step is committed. The origin's path tells a subgraph's.
    Update(Origin, Result<V, Error>),
    /// The state as the call begins and after each step, or that of the subgraph with this path.
    Values(Vec<Segment>, Result<V, Error>),
    /// A task started, will be tried again, or ended.
    Task(Origin, Phase),
    /// A task called `cx.emit`.
    Custom(Origin, Payload),
}

/// Writes the state when it is called, which costs as much as the state is large.
pub type LazyState<'a, V> = &'a (dyn Fn() -> Result<V, Error> + Sync);

/// How a call ended in this process.
#[non_exhaustive]
pub enum Ending<'a, V> {
    /// Nothing is left to run.
    Done(LazyState<'a, V>),
    /// It waits, or stands at a breakpoint.
    Paused(&'a Pause, LazyState<'a, V>),
    /// It failed, and the log says so.
    Failed(&'a Error),
    /// It was cancelled, and the log says so.
    Cancelled,
    /// It was never recorded.
    Refused(&'a Error),
    /// This process has let go of it for this reason. Only the log tells how it goes on or ended.
    Left(&'a Error),
}
