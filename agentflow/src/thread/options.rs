//! What a call on a thread can bring beside its input or its answers.

use super::{OnThread, command::IfUnfinished, launch::Final};
use crate::{
    checkpoint::{Status, Ttl},
    codec::Payload,
    context::unstorable,
    graph::{DurableGraph, Node},
    log::Place,
    run::{Run, Update},
};
use serde::Serialize;
use std::{sync::Arc, time::Duration};

impl<G: DurableGraph> Run<G, OnThread<G>> {
    /// Gives the final state as an `Arc`, so that the app can keep it warm too. The thread's next
    /// call then costs only what is new, if the `Arc` has been dropped by then.
    pub fn shared(self) -> Run<G, OnThread<G, Arc<G::State>>> {
        Run { launch: self.launch.giving(), settings: self.settings }
    }
}

impl<G: DurableGraph, F: Final<G::State>> Run<G, OnThread<G, F>> {
    /// Pauses the thread before any step in which one of these nodes would run. A later `resume`
    /// takes that step, even with the same breakpoints.
    pub fn pause_before(mut self, nodes: impl IntoIterator<Item = G::Node>) -> Self {
        let names = self.settings.options().stored.pause_before.get_or_insert_default();
        names.extend(nodes.into_iter().map(|node| node.name().to_owned()));
        self
    }

    /// Lets the input take the place of a last run that failed, was stopped or lost its runner, as
    /// a chat's next message should. That run's committed steps stay. A thread that is paused or has
    /// an open question still refuses, and one with a live runner is still busy.
    pub fn superseding(mut self) -> Self {
        self.launch.command.if_unfinished = IfUnfinished::Supersede;
        self
    }

    /// Like [`superseding`](Self::superseding), but it also drops a run that is paused, with its
    /// open questions, and goes before queued input.
    pub fn abandoning(mut self) -> Self {
        self.launch.command.if_unfinished = IfUnfinished::Abandon;
        self
    }

    /// Where the thread cannot take the input now, stores it in the thread's queue and waits for
    /// its turn. That comes once the runs before it are done, have failed or were stopped, but not
    /// while one is paused. Once stored, the input runs even if this call is dropped or times out.
    pub fn queued(mut self) -> Self {
        self.launch.command.if_unfinished = IfUnfinished::Queue;
        self
    }

    /// Makes the call safe to repeat, as after a timeout or a crash. The id is recorded together
    /// with the input or the answers. A call whose id the thread has taken before records nothing
    /// again: it finishes what is left of that run, and gives its outcome.
    ///
    /// The id alone is compared. A thread remembers its last 100, those of
    /// [`signal_once`](super::AnyThread::signal_once) included.
    pub fn request_id(mut self, id: impl AsRef<str>) -> Self {
        self.launch.command.request_id = Some(id.as_ref().to_owned());
        self
    }

    /// Refuses, with [`ErrorKind::Moved`](crate::ErrorKind::Moved), unless this is the thread's
    /// latest step. [`Place::Start`] stands for a thread that has none.
    pub fn if_at(mut self, place: impl Into<Place>) -> Self {
        self.launch.command.if_at = Some(place.into());
        self
    }

    /// Goes on from an earlier place, as a new branch of the thread's history. That drops any run
    /// that has not finished.
    pub fn from(mut self, place: impl Into<Place>) -> Self {
        self.launch.command.from = Some(place.into());
        self
    }

    /// Folds an [`update`](super::Thread::update) in before resuming or answering, in the same
    /// record. If an answer is refused, so is the update.
    pub fn with_update(mut self, update: Update<G>) -> Self {
        self.launch.command.with_update = Some(update);
        self
    }

    /// Keeps a value with the call, and with the run if the call begins one, for whoever lists them.
    pub fn metadata(mut self, metadata: impl Serialize) -> Self {
        match Payload::new(&metadata) {
            Ok(metadata) => self.launch.command.metadata = Some(metadata),
            Err(why) => return self.refused(unstorable("the metadata", why)),
        }
        self
    }

    /// Gives the thread a label, by which [lists](super::Threads::label) find it.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.launch.command.amendment.labels.insert(key.into(), Some(value.into()));
        self
    }

    /// Lets the thread expire once it has not changed for this long.
    pub fn expire_after(mut self, ttl: Duration) -> Self {
        self.launch.command.amendment.ttl = Some(Ttl::Of(ttl));
        self
    }

    /// Like [`stop_on`](Run::stop_on), whose future it replaces, but the thread stays
    /// [`Running`](Status::Running), as after a crash. This is for a shutdown: the next process
    /// can [`wake`](super::Thread::wake) it, and leave alone those that were stopped for good.
    pub fn suspend_on(mut self, future: impl Future + Send + 'static) -> Self {
        self.launch.once_stopped = Status::Running;
        self.stop_on(future)
    }
}
