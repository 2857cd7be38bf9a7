//! Runs whose steps are stored: opening, resuming, answering, editing and reading them back.

mod amend;
pub(crate) mod any;
mod app;
mod begin;
mod branch;
mod cancel;
mod claim;
pub(crate) mod close;
pub(crate) mod command;
mod edit;
mod frontier;
mod history;
mod import;
mod journal;
pub(crate) mod launch;
mod listing;
mod load;
mod options;
mod progress;
mod prune;
mod queue;
pub(crate) mod recovery;
mod runs;
mod signal;
mod snapshot;
pub(crate) mod steps;
mod subgraph;
mod verify;
mod warm;

pub use any::AnyThread;
pub use app::App;
pub use edit::Edit;
pub use import::ImportedCall;
pub use journal::{JournalEntry, JournalEvent};
pub use launch::OnThread;
pub use listing::{Erased, Threads};
pub use progress::Progress;
pub use runs::{CallInfo, RunInfo};
pub use snapshot::{Change, Snapshot, TaskInfo, TaskStatus, Work};
pub use verify::Unopenable;

use crate::{
    codec::Payload,
    context::unstorable,
    graph::{DurableGraph, Graph},
    run::{Run, Update},
};
use command::{Action, Command};
use serde::Serialize;
use std::{fmt, ops::Deref};

/// One conversation or job: a state, and all the steps that led to it. Made by [`App::thread`].
///
/// The handle holds nothing, so it is cheap to make and to clone. What needs none of the graph's
/// types, such as runs, labels and signals, it has from [`AnyThread`].
pub struct Thread<G: Graph> {
    app: App<G>,
    any: AnyThread,
}

impl<G: Graph> Clone for Thread<G> {
    fn clone(&self) -> Self {
        Self { app: self.app.clone(), any: self.any.clone() }
    }
}

impl<G: Graph> Deref for Thread<G> {
    type Target = AnyThread;

    fn deref(&self) -> &AnyThread {
        &self.any
    }
}

impl<G: DurableGraph> Thread<G> {
    /// Folds `input` into the saved state (`Default` at first), commits that, and runs from `START`.
    ///
    /// A thread whose last run has not finished refuses, with
    /// [`ErrorKind::Unfinished`](crate::ErrorKind::Unfinished), but see [`Run::superseding`] and
    /// [`Run::queued`].
    pub fn run(&self, input: Update<G>) -> Run<G, OnThread<G>> {
        self.launch(Command::new(Action::Input(input)))
    }

    /// Goes on from the last committed step: after a crash, failure, stop, step limit, breakpoint,
    /// timer or signal. If it is the turn of queued input, this runs that. Otherwise, on a thread
    /// that is done, it gives the state.
    pub fn resume(&self) -> Run<G, OnThread<G>> {
        self.launch(Command::new(Action::Resume))
    }

    /// Resumes the thread only if it was left running, or its timer, signal or queued input is due.
    /// Otherwise it refuses, with [`ErrorKind::NotDue`](crate::ErrorKind::NotDue).
    ///
    /// This is for a scheduler, whose list may be stale: since it was made, someone may have
    /// stopped the thread or run it to a breakpoint. If the last runner died, this counts an
    /// attempt first. It backs off from the second, and after five it fails the run, with
    /// [`ErrorKind::Crashed`](crate::ErrorKind::Crashed).
    pub fn wake(&self) -> Run<G, OnThread<G>> {
        self.launch(Command::new(Action::Wake))
    }

    /// Answers an open question, and goes on.
    pub fn answer(&self, question: &str, answer: impl Serialize) -> Run<G, OnThread<G>> {
        self.answer_all([(question, answer)])
    }

    /// Answers several questions, and goes on. If one of them is not open, or one answer has the
    /// wrong type, none is answered.
    ///
    /// For answers of different types, wrap each in a [`Payload`].
    pub fn answer_all(
        &self,
        answers: impl IntoIterator<Item = (impl AsRef<str>, impl Serialize)>,
    ) -> Run<G, OnThread<G>> {
        let encoded = answers.into_iter().map(|(id, answer)| {
            let (id, answer) = (id.as_ref().to_owned(), Payload::new(&answer));
            let answer =
                answer.map_err(|why| unstorable(format_args!("the answer to {id:.64?}"), why))?;
            Ok((id, answer))
        });
        match encoded.collect() {
            Ok(answers) => self.launch(Command::new(Action::Answer(answers))),
            Err(error) => self.resume().refused(error),
        }
    }

    pub(crate) fn launch(&self, command: Command<Update<G>>) -> Run<G, OnThread<G>> {
        Run::new(self.app.graph().clone(), OnThread::new(self.clone(), command))
    }
}

impl<G: Graph> fmt::Debug for Thread<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Thread").field(&self.id()).finish()
    }
}
