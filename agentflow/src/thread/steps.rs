//! Turns the steps of a thread, or of a subgraph in it, into checkpoints.

use super::{close::ThreadCall, frontier, load::Restored, prune::snapshot_if_due};
use crate::{
    checkpoint::Status,
    codec,
    context::{Task, unstorable},
    error::Error,
    graph::{DurableGraph, Graph, Node},
    log::{
        Base, Blob, Cause, Checkpoint, ChildStep, Failure, Id, OpenThread, Opening, Parked, Place,
        RECORD_COST, Ran, ReplayBudget, Segment, TaskId, TaskNote, Time, Writer, encode,
    },
    run::{Board, Ended, Frozen, Keeper, Pause, Results, Update, fold_with},
    state::{
        Durable, State,
        fold::Written,
        stored::{
            effects::Effects,
            fields::write_update,
            image::{state_size, write_state},
        },
    },
};
use std::{sync::Arc, time::Duration};

/// A state, with what it takes to store its next changes.
pub struct Typed<S> {
    pub state: S,
    pub effects: Effects,
    /// Effects cannot go on what is stored, so the next checkpoint must hold the whole state.
    pub needs_base: bool,
}

impl<S: Durable> Typed<S> {
    /// A state of which nothing is stored yet.
    pub fn new(state: S) -> Self {
        Self { state, effects: Effects::new::<S>(), needs_base: true }
    }

    /// That of a thread before its first input.
    pub fn initial() -> Self {
        let mut typed = Self::new(S::default());
        typed.effects.begin_with_default();
        typed
    }

    pub fn restore(restored: &Restored<'_>) -> Result<Self, Error> {
        let mut typed = Self::new(restored.state()?);
        typed.needs_base = !typed.effects.restore(&restored.image, &typed.state);
        Ok(typed)
    }
}

/// A subgraph's checkpoints go into the notes of the task that runs it.
struct Subgraph {
    task: TaskId,
    path: Vec<Segment>,
    /// Its last checkpoint, which also chose its frontier.
    step: Option<u64>,
    budget: ReplayBudget,
}

/// What a checkpoint of the thread itself says, beside what has been folded.
pub struct Header {
    pub cause: Cause,
    pub parent: Option<Place>,
    pub opening: Option<Opening>,
    /// Unless nothing is left to run.
    pub status: Status,
}

pub struct StepWriter<G: Graph> {
    pub writer: Arc<Writer>,
    /// The random id of the thread or the subgraph.
    id: Id,
    subgraph: Option<Box<Subgraph>>,
    /// For the thread itself, once its run has begun.
    pub call: Option<Box<ThreadCall<G>>>,
    /// For a call that has nothing to do but give this pause, which it found in the log.
    pub known_pause: Option<Box<Pause>>,
    effects: Effects,
    needs_base: bool,
    /// Where the tasks of a frontier that was loaded stood. Only such a frontier has notes.
    slots: Option<Vec<usize>>,
    /// The tasks that have an update, and their nodes.
    finished: Vec<(usize, G::Node)>,
    ran: Vec<Ran<'static>>,
    /// Buffers for a checkpoint's `ran` and `next`.
    buffers: [Vec<u8>; 2],
}

impl<G: DurableGraph> StepWriter<G> {
    pub fn of_thread(writer: &Arc<Writer>, typed: Typed<G::State>) -> (G::State, Self) {
        let Typed { state, effects, needs_base } = typed;
        let keeper = Self {
            writer: writer.clone(),
            id: writer.thread().head().map_or_else(Id::random, |head| head.id),
            subgraph: None,
            call: None,
            known_pause: None,
            effects,
            needs_base,
            slots: None,
            finished: Vec::new(),
            ran: Vec::new(),
            buffers: Default::default(),
        };
        (state, keeper)
    }

    pub fn of_subgraph(
        writer: &Arc<Writer>,
        task: TaskId,
        id: Id,
        path: Vec<Segment>,
        typed: Typed<G::State>,
    ) -> (G::State, Self) {
        let (state, keeper) = Self::of_thread(writer, typed);
        let subgraph = Subgraph { task, path, step: None, budget: ReplayBudget::default() };
        (state, Self { id, subgraph: Some(Box::new(subgraph)), ..keeper })
    }

    /// Has a subgraph go on from what is stored of it.
    pub fn go_on_from(&mut self, restored: &Restored<'_>) {
        if let Some(subgraph) = &mut self.subgraph {
            subgraph.step = Some(restored.step);
            subgraph.budget = ReplayBudget::new(restored.image.size(), restored.cost);
        }
    }

    /// Gives back what the next call needs in order to go on from `state` without a load.
    pub fn into_typed<S>(self, state: S) -> Typed<S> {
        Typed { state, effects: self.effects, needs_base: self.needs_base }
    }

    /// The board with the stored frontier `next`.
    pub fn board(&mut self, state: G::State, next: &[u8]) -> Result<Board<G>, Error> {
        let (frontier, slots) = frontier::read(next).map_err(|it| it.at_step(self.step()))?;
        self.slots = Some(slots);
        Ok(Board { state, frontier })
    }

    /// The last checkpoint's number.
    pub fn step(&self) -> u64 {
        match &self.subgraph {
            Some(subgraph) => subgraph.step.unwrap_or(0),
            None => self.writer.thread().next_step().saturating_sub(1),
        }
    }

    fn task(&self, thread: &OpenThread, slot: usize) -> TaskId {
        match &self.subgraph {
            Some(_) => TaskId { id: self.id.task(self.step(), slot), subgraph: Some(self.id) },
            None => TaskId { id: thread.task_id(slot).unwrap_or(Id::UNKNOWN), subgraph: None },
        }
    }

    /// Folds an update that comes from outside the graph, as that of `node` if one is given.
    pub fn fold_input(
        &mut self,
        state: &mut G::State,
        update: Update<G>,
        node: Option<G::Node>,
        new_run: bool,
    ) -> Result<(), Error> {
        let by = node.map_or(G::Node::ALL.len(), Node::index);
        self.ran.extend(node.map(|node| Ran { by, node: node.name(), tasks: 1, micros: 0 }));
        if new_run {
            state.reset_per_run();
            let reset = G::State::FIELDS.iter().enumerate().filter(|(_, field)| field.per_run);
            reset.for_each(|(field, _)| self.effects.reset(field, by));
        }
        self.fold(state, &mut [Written { by, update }])
    }

    pub fn begin_subgraph(&mut self, board: &Board<G>) -> Result<(), Error> {
        self.write(
            Header { cause: Cause::Input, parent: None, opening: None, status: Status::Running },
            board,
        )
    }

    /// Records what has been folded, and the board's frontier as a new one.
    pub fn write(&mut self, header: Header, board: &Board<G>) -> Result<(), Error> {
        let mut next = std::mem::take(&mut self.buffers[1]);
        next.clear();
        frontier::write(&board.frontier, &mut next)?;
        self.write_stored(header, &board.state, &next, None)?;
        (self.buffers[1], self.slots) = (next, None);
        Ok(())
    }

    /// Records what has been folded as an edit, which leaves the step in flight as it is.
    pub fn write_edit(
        &mut self,
        state: &G::State,
        opening: Opening,
        status: Status,
    ) -> Result<(), Error> {
        let head = self.writer.thread().head().cloned().filter(|head| !head.next.is_empty());
        let (next, visit) = head.map(|head| (head.next, head.visit)).unzip();
        let header = Header { cause: Cause::Update, parent: None, opening: Some(opening), status };
        self.write_stored(header, state, &next.unwrap_or_default(), visit)
    }

    /// `visit` is the step that chose `next`, unless this one does.
    pub fn write_stored(
        &mut self,
        Header { cause, parent, opening, status }: Header,
        state: &G::State,
        next: &[u8],
        visit: Option<u64>,
    ) -> Result<(), Error> {
        let writer = self.writer.clone();
        let size = self.effects.as_bytes().len() + next.len() + RECORD_COST;
        let whole = self.is_base_due(state, size, visit.is_some()).then(|| {
            write_state(state, &mut self.effects)
                .map_err(|(field, why)| unstorable(format_args!("`{field}`"), why))
        });
        let whole = whole.transpose()?;
        let ran = &mut self.buffers[0];
        ran.clear();
        self.ran.drain(..).for_each(|node| encode(&node, ran));
        let mut thread = writer.thread();
        let step =
            self.subgraph.as_ref().map_or(thread.next_step(), |it| it.step.map_or(0, |it| it + 1));
        let base =
            whole.as_deref().map(|state| Base { id: self.id, version: G::State::VERSION, state });
        let (visit, effects) = (visit.unwrap_or(step), self.effects.as_bytes());
        let checkpoint =
            Checkpoint { cause, visit, ran: &**ran, effects, next, base, parent, run: None };
        match &mut self.subgraph {
            None => {
                thread.checkpoint(
                    checkpoint,
                    opening,
                    if next.is_empty() { Status::Done } else { status },
                )?;
            }
            Some(subgraph) => {
                let mut bytes = Vec::with_capacity(checkpoint.size() + 64);
                encode(&checkpoint.framed(), &mut bytes);
                let (graph, path) = (G::TOPOLOGY.name.to_owned(), subgraph.path.clone());
                let (has_base, checkpoint) = (base.is_some(), Blob::from(&bytes[..]));
                let note = ChildStep { id: self.id, graph, path, step, has_base, checkpoint };
                thread.note_task(subgraph.task, TaskNote::Child(note))?;
                subgraph.step = Some(step);
                match base {
                    Some(base) => subgraph.budget = ReplayBudget::new(base.state.len(), 0),
                    None => subgraph.budget.spend(size),
                }
            }
        }
        self.effects.clear();
        self.finished.clear();
        self.needs_base = false;
        Ok(())
    }

    /// Whether a checkpoint of `size` bytes must or should hold the whole state.
    fn is_base_due(&mut self, state: &G::State, size: usize, keeps_step: bool) -> bool {
        if self.needs_base {
            return true;
        }
        if let Some(subgraph) = &mut self.subgraph {
            return subgraph.budget.is_spent(size)
                && subgraph.budget.weigh(state_size(state), size);
        }
        let mut thread = self.writer.thread();
        thread.budget().is_spent(size) && {
            let whole = state_size(state) + thread.facts_size(keeps_step);
            thread.budget().weigh(whole, size)
        }
    }

    /// Records the command that was held back, once a pass has shown that no answer is refused.
    async fn accept(&mut self, board: &mut Frozen<G>) -> Result<(), Error> {
        let Some(call) = &mut self.call else { return Ok(()) };
        call.is_refused = true;
        let (update, opening) = (call.update.take(), self.writer.thread().end_check()?);
        match (opening, update) {
            (Some(opening), Some(update)) => {
                (self.finished, self.ran) = Default::default();
                board.wait_for_tries().await;
                self.fold_input(&mut board.thaw().state, update, None, false)?;
                self.write_edit(&board.state, opening, Status::Running)?;
            }
            (Some(opening), None) => self.writer.thread().open(opening, Status::Running)?,
            (None, _) => {}
        }
        self.call.iter_mut().for_each(|call| call.is_refused = false);
        self.writer.flush_command().await
    }
}

pub fn held<S: Durable>(update: &S::Update) -> Result<Blob, Error> {
    write_update::<S>(update).map(Blob).map_err(|why| unstorable("its update", why))
}

impl<G: DurableGraph> Keeper<G> for StepWriter<G> {
    const STORES: bool = true;

    fn slot(&self, index: usize) -> usize {
        self.slots.as_ref().map_or(index, |slots| slots[index])
    }

    fn recall(&self, task: &Task) -> Option<Ended<Update<G>>> {
        if let Err(lost) = self.writer.check() {
            return Some(Ended::Failed(lost.into()));
        }
        let mut thread = self.writer.thread();
        if self.slots.is_none() && !thread.is_checking() {
            return None;
        }
        let task = self.task(&thread, task.slot);
        if let Some((version, update)) = thread.step().task(task.id).and_then(|it| it.held.as_ref())
        {
            match codec::read(update.0.as_bytes()) {
                Ok(update) if *version == G::State::VERSION => return Some(Ended::Done(update)),
                // What a deploy has outdated is made again.
                _ => _ = thread.note_task(task, TaskNote::Dropped),
            }
        }
        thread.stays_parked(task, Time::now()).map(|parked| Ended::Parked(Box::new(parked)))
    }

    fn memoize(task: &Task, update: &Update<G>) -> Result<(), Error> {
        let update = held::<G::State>(update)?;
        task.local().note(TaskNote::Held { version: G::State::VERSION, update })
    }

    fn finished(&mut self, index: usize, node: G::Node, took: Duration) {
        let micros = took.as_micros().try_into().unwrap_or(u64::MAX);
        self.finished.push((index, node));
        match self.ran.last_mut() {
            Some(ran) if ran.by == node.index() => {
                (ran.tasks, ran.micros) = (ran.tasks + 1, ran.micros.max(micros))
            }
            _ => self.ran.push(Ran { by: node.index(), node: node.name(), tasks: 1, micros }),
        }
    }

    fn has_failed_before(&self, index: usize) -> bool {
        let thread = self.writer.thread();
        let task = thread.step().task(self.task(&thread, self.slot(index)).id);
        self.slots.is_some() && task.is_some_and(|task| task.failure.is_some())
    }

    fn failed(&mut self, index: usize, node: G::Node, error: &Error) {
        let path = self.subgraph.as_ref().map(|it| it.path.clone()).unwrap_or_default();
        let (node, error) = (node.name().to_owned(), Failure::excerpt(error));
        let mut thread = self.writer.thread();
        let task = self.task(&thread, self.slot(index));
        _ = thread.note_task(task, TaskNote::Failed { node, path, error, is_last: true });
    }

    fn hold(&mut self, updates: &[Written<Update<G>>]) -> Result<(), Error> {
        let mut thread = self.writer.thread();
        if thread.is_checking() {
            return Ok(());
        }
        for (&(index, node), Written { update, .. }) in self.finished.iter().zip(updates) {
            let task = self.task(&thread, self.slot(index));
            if thread.step().task(task.id).is_none_or(|task| task.held.is_none()) {
                let note = |update| TaskNote::Held { version: G::State::VERSION, update };
                let noted =
                    held::<G::State>(update).and_then(|it| thread.note_task(task, note(it)));
                noted.map_err(|error| error.in_node(node.name()))?;
            }
        }
        Ok(())
    }

    fn has_paused(&self) -> bool {
        self.writer.thread().step().has_paused()
    }

    fn is_checking(&self) -> bool {
        self.writer.thread().is_checking()
    }

    fn holds_update(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.update.is_some())
    }

    async fn end_check(
        &mut self,
        board: &mut Frozen<G>,
        results: &mut Results<G>,
    ) -> Result<Option<u64>, Error> {
        let is_repeated = if !self.is_checking() {
            // The last answer passed in the middle of this pass, so what tasks did in it counts.
            let is_repeated =
                results.failures.is_empty() && results.parked.iter().any(Parked::needs_next_pass);
            if is_repeated {
                results.parked.retain(|parked| !parked.needs_next_pass());
                self.writer.thread().park(std::mem::take(&mut results.parked))?;
                self.hold(&results.updates)?;
            }
            is_repeated
        } else if self.subgraph.is_none() {
            let is_repeated = results.failures.is_empty() || self.holds_update();
            self.accept(board).await?;
            is_repeated
        } else {
            false
        };
        if is_repeated {
            (self.finished, self.ran) = Default::default();
        }
        Ok(is_repeated.then(|| self.step()))
    }

    fn fold(
        &mut self,
        state: &mut G::State,
        updates: &mut [Written<Update<G>>],
    ) -> Result<(), Error> {
        let folded = fold_with::<G, _>(&mut self.effects, |fold| {
            state.fold_stored(updates, fold)?;
            fold.journal().finish(state)
        });
        // A held update that does not fold would fail every resume in the same way.
        if let Some(blamed) = folded.as_ref().err().and_then(Error::node) {
            let mut thread = self.writer.thread();
            for &(index, _) in self.finished.iter().filter(|(_, node)| node.name() == blamed) {
                let task = self.task(&thread, self.slot(index));
                if thread.step().task(task.id).is_some_and(|task| task.held.is_some()) {
                    _ = thread.note_task(task, TaskNote::Dropped);
                }
            }
        }
        folded
    }

    async fn commit(&mut self, board: &Board<G>) -> Result<(), Error> {
        let (cause, status) = (Cause::Step, Status::Running);
        self.write(Header { cause, parent: None, opening: None, status }, board)?;
        match &self.call {
            Some(call) if board.frontier.tasks().is_empty() && !call.prunes() => {
                self.writer.flush_last().await
            }
            Some(_) => self.writer.flush().await,
            None => {
                self.writer.flush().await?;
                Box::pin(snapshot_if_due(&self.writer)).await
            }
        }
    }
}
