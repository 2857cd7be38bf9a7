//! Turns the steps of a thread, or of a subgraph in it, into checkpoints.

use super::{
    frontier,
    load::{RECORD_COST, Restored},
    session::Session,
};
use crate::{
    checkpoint::Status,
    codec,
    context::{Task, unstorable},
    error::Error,
    graph::{DurableGraph, Node},
    log::{Base, Blob, Cause, Checkpoint, Id, Ledger, Note, Ran, Record, Time, encode},
    run::{Board, Ended, Keeper, Update, fold_with},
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
use std::{marker::PhantomData, sync::Arc, time::Duration};

/// The whole state is stored once replay costs this much more than reading it would.
fn replay_budget(state_size: usize) -> usize {
    3 * state_size + 8192
}

/// Whose checkpoints these are.
pub enum Owner {
    Thread(Arc<Session>),
    /// A subgraph's, which go into the notes of the task that runs it.
    Subgraph {
        task: Id,
    },
}

pub struct Recorder<G> {
    pub ledger: Arc<Ledger>,
    pub id: Id,
    owner: Owner,
    /// The questions that this call has answered.
    pub answered: Vec<Id>,
    /// What a stop leaves the thread as.
    pub once_stopped: Status,
    /// The caller's request, until it is recorded.
    pub request: Option<u64>,
    /// The next checkpoint's number.
    next_step: u64,
    pub visit: u64,
    /// Where the tasks of a frontier that was loaded stood. Only such a frontier has notes.
    slots: Option<Vec<usize>>,
    replay_cost: usize,
    /// The cost at which to weigh the state again; `None` if effects cannot go on what is stored.
    weigh_at: Option<usize>,
    finished: Vec<usize>,
    ran: Vec<Ran<'static>>,
    effects: Effects,
    /// Buffers for a checkpoint's `ran` and `next`.
    buffers: [Vec<u8>; 2],
    graph: PhantomData<fn() -> G>,
}

impl<G: DurableGraph> Recorder<G> {
    pub fn new(ledger: Arc<Ledger>, id: Id, owner: Owner) -> Self {
        Self {
            ledger,
            id,
            owner,
            answered: Vec::new(),
            once_stopped: Status::Stopped,
            request: None,
            next_step: 0,
            visit: 0,
            slots: None,
            replay_cost: 0,
            weigh_at: None,
            finished: Vec::new(),
            ran: Vec::new(),
            effects: Effects::new::<G::State>(),
            buffers: Default::default(),
            graph: PhantomData,
        }
    }

    /// For a thread. It has a new id, unless it is restored.
    pub fn of(session: Arc<Session>) -> Self {
        let mut this = Self::new(session.ledger.clone(), Id::random(), Owner::Thread(session));
        this.effects.begin_with_default();
        this
    }

    pub fn session(&self) -> Option<&Arc<Session>> {
        match &self.owner {
            Owner::Thread(session) => Some(session),
            Owner::Subgraph { .. } => None,
        }
    }

    /// Goes on from what is stored, and gives its state.
    pub fn restore(&mut self, restored: &Restored<'_>) -> Result<G::State, Error> {
        let state = restored.state()?;
        (self.id, self.next_step, self.visit) =
            (restored.id, restored.step + 1, restored.head.visit);
        self.replay_cost = restored.cost;
        self.weigh_at = self
            .effects
            .restore(&restored.image, &state)
            .then(|| replay_budget(restored.image.size()));
        Ok(state)
    }

    /// The same, with the stored frontier too.
    pub fn restore_board(&mut self, restored: &Restored<'_>) -> Result<Board<G>, Error> {
        let state = self.restore(restored)?;
        let (frontier, slots) =
            frontier::read(restored.head.next).map_err(|it| it.at_step(restored.step))?;
        self.slots = Some(slots);
        Ok(Board { state, frontier })
    }

    /// The last checkpoint's number.
    pub fn step(&self) -> u64 {
        self.next_step.saturating_sub(1)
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
        if let Some(node) = node {
            self.finished(0, node, Duration::ZERO);
        }
        if new_run {
            state.reset_per_run();
            let reset = G::State::FIELDS.iter().enumerate().filter(|(_, field)| field.per_run);
            reset.for_each(|(field, _)| self.effects.reset(field, by));
        }
        self.fold(state, &mut [Written { by, update }])
    }

    /// Commits what has been folded, and a new frontier.
    pub async fn checkpoint(
        &mut self,
        cause: Cause,
        board: &Board<G>,
        status: Status,
    ) -> Result<(), Error> {
        let mut next = std::mem::take(&mut self.buffers[1]);
        next.clear();
        frontier::write(&board.frontier, &mut next)?;
        let status = if next.is_empty() { Status::Done } else { status };
        self.visit = self.next_step;
        let committed = self.append(cause, &board.state, &next, status).await;
        self.buffers[1] = next;
        committed
    }

    /// Commits what has been folded. The notes so far stay in force if `visit` has not moved.
    pub async fn append(
        &mut self,
        cause: Cause,
        state: &G::State,
        next: &[u8],
        status: Status,
    ) -> Result<(), Error> {
        let step = self.next_step;
        if next.is_empty() {
            self.visit = step;
        }
        let whole = self.whole_state(state, next.len())?;
        let ran = &mut self.buffers[0];
        ran.clear();
        self.ran.drain(..).for_each(|node| encode(&node, ran));
        let mut checkpoint = Checkpoint {
            cause,
            visit: self.visit,
            ran: &**ran,
            effects: self.effects.as_bytes(),
            next,
            base: None,
        };
        if let Some(state) = whole.as_deref() {
            checkpoint.base = Some(Base { id: self.id, version: G::State::VERSION, state });
        }
        Record::check_size(checkpoint.size())?;
        match &self.owner {
            Owner::Thread(session) => {
                if self.visit == step {
                    self.ledger.clear().await?;
                }
                let (notes, request) = (&mut *self.ledger.notes(), self.request.take());
                request.inspect(|&request| notes.requests.remember(request));
                let requests = match whole {
                    Some(_) => notes.requests.note(),
                    None => request.map(|request| Note::Requests(vec![request])),
                };
                let requests = Note::bytes(requests);
                session.writer.queue_checkpoint(
                    step,
                    checkpoint,
                    &requests,
                    notes.standing(status),
                );
            }
            &Owner::Subgraph { task } => {
                let mut bytes = Vec::with_capacity(checkpoint.size() + 64);
                encode(&checkpoint.framed(), &mut bytes);
                self.ledger.note([Note::Child {
                    id: self.id,
                    task,
                    graph: G::TOPOLOGY.name.to_owned(),
                    step,
                    has_base: whole.is_some(),
                    checkpoint: Blob::from(&bytes[..]),
                }])?;
            }
        }
        self.effects.clear();
        self.finished.clear();
        (self.next_step, self.slots) = (step + 1, None);
        self.ledger.flush().await
    }

    /// The whole state, if this checkpoint must or should hold it.
    fn whole_state(
        &mut self,
        state: &G::State,
        frontier_size: usize,
    ) -> Result<Option<Vec<u8>>, Error> {
        let size_so_far = self.effects.as_bytes().len() + frontier_size + RECORD_COST;
        self.replay_cost += size_so_far;
        if let Owner::Thread(session) = &self.owner {
            self.replay_cost += session.writer.take_note_bytes();
        }
        if let Some(weigh_at) = self.weigh_at {
            if self.replay_cost <= weigh_at {
                return Ok(None);
            }
            let size = state_size(state);
            let would_fit = Record::check_size(size + size_so_far + (1 << 20)).is_ok();
            if self.replay_cost <= replay_budget(size) || !would_fit {
                // Weighing reads the whole state, so as much must be written before the next time.
                self.weigh_at = Some(replay_budget(size).max(self.replay_cost + size));
                return Ok(None);
            }
        }
        let bytes = write_state(state, &mut self.effects)
            .map_err(|(field, why)| unstorable(format_args!("`{field}`"), why))?;
        (self.replay_cost, self.weigh_at) = (0, Some(replay_budget(bytes.len())));
        Ok(Some(bytes))
    }
}

fn held<S: Durable>(task: Id, update: &S::Update) -> Result<Note, Error> {
    let update = write_update::<S>(update).map_err(|why| unstorable("its update", why))?;
    Ok(Note::Held { task, version: S::VERSION, update: Blob(update) })
}

impl<G: DurableGraph> Keeper<G> for Recorder<G> {
    const STORES: bool = true;

    fn slot(&self, index: usize) -> usize {
        self.slots.as_ref().map_or(index, |slots| slots[index])
    }

    fn recall(&self, task: &Task) -> Option<Ended<Update<G>>> {
        self.slots.as_ref()?;
        let (id, mut notes) = (self.id.task(self.visit, task.slot), self.ledger.notes());
        if let Some((version, update)) = notes.held.get(&id) {
            match codec::read(update.as_bytes()) {
                Ok(update) if *version == G::State::VERSION => return Some(Ended::Done(update)),
                // It is a cache: what a deploy has outdated is made again.
                _ => notes.held.remove(&id),
            };
        }
        notes.still_parked(id, Time::now()).map(|parked| Ended::Parked(Box::new(parked.clone())))
    }

    fn memoize(task: &Task, update: &Update<G>) -> Result<(), Error> {
        let local = task.local();
        local.ledger.note([held::<G::State>(local.id, update)?])
    }

    fn finished(&mut self, index: usize, node: G::Node, took: Duration) {
        let micros = took.as_micros().try_into().unwrap_or(u64::MAX);
        self.finished.push(index);
        match self.ran.last_mut() {
            Some(ran) if ran.by == node.index() => {
                (ran.tasks, ran.micros) = (ran.tasks + 1, ran.micros.max(micros))
            }
            _ => self.ran.push(Ran { by: node.index(), node: node.name(), tasks: 1, micros }),
        }
    }

    fn hold(&mut self, updates: &[Written<Update<G>>]) -> Result<(), Error> {
        for (&index, Written { by, update }) in self.finished.iter().zip(updates) {
            let task = self.id.task(self.visit, self.slot(index));
            if !self.ledger.notes().held.contains_key(&task) {
                let noted =
                    held::<G::State>(task, update).and_then(|note| self.ledger.note([note]));
                noted.map_err(|error| error.in_node(G::Node::ALL[*by].name()))?;
            }
        }
        Ok(())
    }

    fn has_paused(&self) -> bool {
        let notes = self.ledger.notes();
        notes.passed_breakpoint || !notes.parked.is_empty()
    }

    fn fold(
        &mut self,
        state: &mut G::State,
        updates: &mut [Written<Update<G>>],
    ) -> Result<(), Error> {
        fold_with::<G, _>(&mut self.effects, |fold| {
            state.fold_stored(updates, fold)?;
            fold.journal().finish(state)
        })
    }

    fn commit(&mut self, board: &Board<G>) -> impl Future<Output = Result<(), Error>> + Send {
        self.checkpoint(Cause::Step, board, Status::Running)
    }
}
