//! Changes to a thread from outside its graph. Each claims the thread, so none meets a run.

use super::{
    Thread,
    any::no_thread,
    begin::{Beginning, Mode},
    branch::{Copy, Origin, new_run},
    command::{Action, Command},
    steps::{Header, StepWriter, Typed, held},
};
use crate::{
    checkpoint::Status,
    error::{Error, ErrorKind},
    graph::{DurableGraph, Node},
    log::{self, Caller, Cause, Checkpoint, Id, OpenThread, Opening, Place},
    run::{Board, Update, contain},
    state::Durable,
};
use futures_util::future::BoxFuture;
use std::{
    pin::{Pin, pin},
    sync::Arc,
    task::{Context, Poll},
};

impl<G: DurableGraph> Thread<G> {
    /// Folds `update` into the state as a step of its own, and keeps what was to run next and the
    /// open questions. Tasks of that step which had finished will run again, on the new state.
    ///
    /// On a thread that does not exist, this makes one that is done.
    pub fn update(&self, update: Update<G>) -> Edit<G> {
        self.edit(Action::Update(update))
    }

    /// Folds `update` in as if `node` had made it. What that node's rule then selects replaces
    /// what was to run next, and the open questions; [`resume`](Self::resume) runs it.
    pub fn update_as(&self, node: G::Node, update: Update<G>) -> Edit<G> {
        self.edit(Action::UpdateAs(node.name().to_owned(), update))
    }

    /// Gives one [task](super::Snapshot::tasks) of a failed step its update by hand.
    /// [`resume`](Self::resume) then runs neither it nor the siblings that had finished.
    pub fn complete_task(&self, task: &str, update: Update<G>) -> Edit<G> {
        self.edit(Action::CompleteTask(task.to_owned(), update))
    }

    /// Drops what was to run next and the open questions, and keeps the state. If the thread is
    /// done, or does not exist, this does nothing.
    pub fn abandon(&self) -> Edit<G> {
        self.edit(Action::Abandon)
    }

    /// Starts a branch: a new step has the state at `place`, and what was to run after it. The
    /// steps in between stay in the history, and questions are asked anew.
    pub fn rewind(&self, place: impl Into<Place>) -> Edit<G> {
        self.edit(Action::Rewind).from(place)
    }

    fn edit(&self, action: Action<Update<G>>) -> Edit<G> {
        Edit { pending: Some(Box::new((self.clone(), Command::new(action)))), running: None }
    }

    /// Makes an edit, and gives the place that the thread is then at.
    pub(crate) async fn apply(&self, command: Command<Update<G>>) -> Result<Place, Error> {
        let applied = async {
            command.check()?;
            let (claimed, warm) = self.claim_typed().await?;
            let deps = self.app.graph().clone().into_deps();
            let mut beginning = Beginning {
                thread: self,
                claimed: &claimed,
                warm,
                deps: &deps,
                mode: Mode::Submit,
            };
            let edited = contain("the call", pin!(beginning.edit(command))).await.flatten();
            let (typed, place) = (claimed.keep_if_ok(edited).await?, beginning.place());
            self.finish(&claimed.writer).await?;
            self.keep_warm(&claimed.writer, typed);
            Ok(place)
        };
        self.blamed(applied.await)
    }
}

/// A change to a thread that runs no node. Await it.
#[must_use = "nothing is changed until this is awaited"]
pub struct Edit<G: DurableGraph> {
    pending: Option<Box<Pending<G>>>,
    running: Option<BoxFuture<'static, Result<(), Error>>>,
}

type Pending<G> = (Thread<G>, Command<Update<G>>);

impl<G: DurableGraph> Edit<G> {
    /// Refuses, with [`ErrorKind::Moved`], unless this is the thread's latest step.
    /// [`Place::Start`] stands for a thread that has none.
    pub fn if_at(self, place: impl Into<Place>) -> Self {
        self.with(|command| command.if_at = Some(place.into()))
    }

    /// Makes the change at an earlier place, as a new branch of the thread's history.
    pub fn from(self, place: impl Into<Place>) -> Self {
        self.with(|command| command.from = Some(place.into()))
    }

    /// Makes the change safe to repeat, as [`Run::request_id`](crate::Run::request_id) does a run.
    pub fn request_id(self, id: impl AsRef<str>) -> Self {
        self.with(|command| command.request_id = Some(id.as_ref().to_owned()))
    }

    /// Says who makes the change. A thread that it makes belongs to them.
    pub fn caller(self, caller: impl Into<Caller>) -> Self {
        self.with(|command| command.caller = Some(caller.into()))
    }

    fn with(mut self, set: impl FnOnce(&mut Command<Update<G>>)) -> Self {
        if let Some(pending) = &mut self.pending {
            set(&mut pending.1);
        }
        self
    }
}

impl<G: DurableGraph> Future for Edit<G> {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(pending) = self.pending.take() {
            let (thread, command) = *pending;
            self.running = Some(Box::pin(async move { thread.apply(command).await.map(drop) }));
        }
        self.running.as_mut().map_or(Poll::Pending, |running| running.as_mut().poll(cx))
    }
}

/// Drops the run that has not finished, if there is one.
pub fn abandon(thread: &mut OpenThread, opening: Opening) -> Result<(), Error> {
    if thread.status() == Status::Done {
        return thread.remember(opening.request);
    }
    let checkpoint = Checkpoint::bare(Cause::Abandon, thread.next_step());
    thread.checkpoint(checkpoint, Some(opening), Status::Done)
}

impl<G: DurableGraph> Beginning<'_, G> {
    /// Gives the state afterwards, if it is at hand.
    async fn edit(
        &mut self,
        command: Command<Update<G>>,
    ) -> Result<Option<Typed<Arc<G::State>>>, Error> {
        self.check_guard(&command)?;
        if self.is_repeat(&command) {
            return Ok(None);
        }
        self.check_place(command.if_at)?;
        let (mut opening, writer) = (self.opening(&command)?, &self.claimed.writer);
        let from = command.from.filter(|&from| from != self.place());
        let (cause, node, update) = match (command.action, command.from) {
            (Action::Abandon, _) if from.is_none() => {
                return abandon(&mut writer.thread(), opening).map(|()| None);
            }
            (Action::Rewind, _) if self.claimed.summary.is_none() => return Err(no_thread()),
            (Action::Rewind, Some(Place::Step(step))) => {
                let (source, _) = self.thread.source(step).await?;
                return self.claimed.copy(&source, Copy::Rewind, opening).map(|()| None);
            }
            (Action::Rewind, _) if from.is_none() => {
                return writer.thread().remember(opening.request).map(|()| None);
            }
            (Action::CompleteTask(task, update), _) => {
                let task = failed_steps_task(&writer.thread(), &task)?;
                opening.completed = Some((task, G::State::VERSION, held::<G::State>(&update)?));
                return writer.thread().open(opening, Status::Failed).map(|()| None);
            }
            (Action::Rewind, _) => (Cause::Fork, None, None),
            (Action::Abandon, _) => (Cause::Abandon, None, None),
            (Action::Update(update), _) => (Cause::Update, None, Some(update)),
            (Action::UpdateAs(node, update), _) => {
                (Cause::UpdateAs, Some(node_named::<G>(&node)?), Some(update))
            }
            _ => return Err(Error::new(ErrorKind::InvalidInput, "this call is no edit")),
        };
        let Origin { typed, next, run } = self.origin(from).await?;
        let (mut state, mut keeper) = StepWriter::<G>::of_thread(writer, typed);
        update.map_or(Ok(()), |update| keeper.fold_input(&mut state, update, node, false))?;
        let begins_run = from.is_some() || self.facts(|facts| facts.unfinished_run().is_none());
        let header = |mut opening: Opening, has_next: bool| {
            opening.run = (has_next && begins_run).then(|| new_run(run, opening.caller.clone()));
            Header { cause, parent: from, opening: Some(opening), status: Status::Stopped }
        };
        if node.is_some() {
            let board = Board::<G>::after(node, state, self.deps)?;
            keeper.write(header(opening, !board.frontier.tasks().is_empty()), &board)?;
            state = board.state;
        } else if from.is_some() {
            let next = if cause == Cause::Abandon { &[] } else { &next[..] };
            keeper.write_stored(header(opening, !next.is_empty()), &state, next, None)?;
        } else {
            keeper.write_edit(&state, opening, self.status())?;
        }
        Ok(Some(keeper.into_typed(Arc::new(state))))
    }
}

pub fn node_named<G: DurableGraph>(name: &str) -> Result<G::Node, Error> {
    G::TOPOLOGY.position(name).map(|index| G::Node::ALL[index]).ok_or_else(|| {
        let names: Vec<_> = G::TOPOLOGY.nodes.iter().map(|node| node.name).collect();
        let message = format!("unknown node `{name:.64}`; there are {}", names.join(", "));
        Error::new(ErrorKind::InvalidInput, message)
    })
}

fn failed_steps_task(thread: &OpenThread, task: &str) -> Result<Id, Error> {
    let head = thread.head().filter(|_| thread.status() == Status::Failed).ok_or_else(|| {
        Error::new(ErrorKind::NotOpen, "only a task of a failed step can be completed by hand")
    })?;
    let slots = 0..log::frontier::tasks(&head.next)?.len();
    let found =
        Id::parse(task).filter(|&id| slots.into_iter().any(|it| thread.task_id(it) == Some(id)));
    found.ok_or_else(|| {
        let message =
            format!("the failed step has no task {task:.64?}; `snapshot` lists its tasks");
        Error::new(ErrorKind::NotFound, message)
    })
}
