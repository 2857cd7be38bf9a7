//! How a run on a thread begins.

use super::{
    Thread,
    begin::{Beginning, Begun, Ready},
    claim::Claimed,
    close::{Closed, ThreadCall, close},
    command::Command,
    edit::node_named,
    steps::{StepWriter, Typed},
};
use crate::{
    checkpoint::Status,
    context::{RunScope, Scope},
    error::Error,
    graph::{DurableGraph, Graph},
    log::{CallId, Id, RunId, RunStart, Writer},
    run::{Board, Frozen, Halt, Launch, Opened, Outcome, Settings, Update, contain, within},
    state::State,
};
use std::{marker::PhantomData, pin::pin, sync::Arc};
use tokio::time::Instant;

pub use super::begin::Mode;

/// Marks a [`Run`](crate::Run) on a thread, which gives an [`Outcome`] with the final state as `F`.
pub struct OnThread<G: Graph, F = <G as Graph>::State> {
    pub(super) thread: Thread<G>,
    pub(crate) command: Command<Update<G>>,
    /// What a stop leaves the thread as.
    pub(super) once_stopped: Status,
    gives: PhantomData<fn() -> F>,
}

/// A form in which a run gives its final state: the state itself, or an `Arc` of it.
pub trait Final<S>: From<S> + Send + 'static {
    #[doc(hidden)]
    const IS_SHARED: bool;

    #[doc(hidden)]
    fn from_shared(state: Arc<S>) -> Self;
}

impl<S: State> Final<S> for S {
    const IS_SHARED: bool = false;

    fn from_shared(state: Arc<S>) -> S {
        Arc::into_inner(state).expect("the app keeps only a state that is shared")
    }
}

impl<S: State> Final<S> for Arc<S> {
    const IS_SHARED: bool = true;

    fn from_shared(state: Self) -> Self {
        state
    }
}

impl<G: DurableGraph> OnThread<G> {
    pub(super) fn new(thread: Thread<G>, command: Command<Update<G>>) -> Self {
        Self { thread, command, once_stopped: Status::Stopped, gives: PhantomData }
    }
}

/// What a call has come to before any step.
pub enum Started<G: DurableGraph> {
    Ready(Box<Ready<G>>, Claimed),
    /// It is a repeat, or its input has been run by another.
    Over(CallId, Option<Outcome<G::State>>),
    Queued(CallId),
}

impl<G: DurableGraph> Started<G> {
    /// The id of a call that has nothing to run here.
    pub fn call(&self) -> CallId {
        match self {
            Self::Ready(ready, _) => {
                CallId(ready.call.as_ref().map_or(Id::UNKNOWN, |call| call.id))
            }
            Self::Over(call, _) | Self::Queued(call) => *call,
        }
    }
}

impl<G: DurableGraph, F> OnThread<G, F> {
    pub(super) fn giving<T>(self) -> OnThread<G, T> {
        let Self { thread, command, once_stopped, .. } = self;
        OnThread { thread, command, once_stopped, gives: PhantomData }
    }

    /// Takes what the run's builder was told into the command, and checks that.
    pub(super) fn into_command(
        self,
        settings: &mut Settings<G>,
    ) -> Result<(Thread<G>, Command<Update<G>>), Error> {
        let (Self { thread, mut command, .. }, options) = (self, settings.options());
        command.settings = command.settings.or(options.stored.clone());
        command.context = command.context.or(options.run.context.take());
        command.caller = command.caller.or(options.run.caller.take());
        let mut breakpoints = command.settings.pause_before.iter().flatten();
        let checked = breakpoints.try_for_each(|node| node_named::<G>(node).map(drop));
        thread.blamed(command.check().and(checked))?;
        Ok((thread, command))
    }

    /// Claims the thread and records the command, or queues it.
    pub(crate) async fn start(
        self,
        settings: &mut Settings<G>,
        mode: Mode,
    ) -> Result<Result<Opened<G, StepWriter<G>>, Started<G>>, Error> {
        let (timeout, once_stopped) = (settings.begin(), self.once_stopped);
        let timeout = self.thread.blamed(timeout)?;
        let (thread, command) = self.into_command(settings)?;
        let deps = settings.deps.clone();
        let starting = async {
            let started = match thread.start(command, &deps, mode).await? {
                Started::Queued(call) if mode == Mode::Run => {
                    thread.await_turn(call, &deps).await?
                }
                started => started,
            };
            if let Started::Ready(_, claimed) = &started {
                claimed.keep_if_ok(claimed.writer.flush_command().await).await?;
            }
            Ok(started)
        };
        Ok(match thread.blamed(within(timeout, Box::pin(starting)).await)? {
            Started::Ready(ready, claimed) => {
                Ok(opened(thread, *ready, claimed, once_stopped, settings))
            }
            started => Err(started),
        })
    }
}

impl<G: DurableGraph> Thread<G> {
    pub(super) async fn start(
        &self,
        command: Command<Update<G>>,
        deps: &G::Deps,
        mode: Mode,
    ) -> Result<Started<G>, Error> {
        if command.is_queued() {
            return self.start_or_queue(command, deps, mode).await;
        }
        let (claimed, warm) = self.claim_typed().await?;
        self.begin(claimed, warm, command, deps, mode).await
    }

    pub(super) async fn begin(
        &self,
        claimed: Claimed,
        warm: Option<Typed<G::State>>,
        command: Command<Update<G>>,
        deps: &G::Deps,
        mode: Mode,
    ) -> Result<Started<G>, Error> {
        let mut beginning = Beginning { thread: self, claimed: &claimed, warm, deps, mode };
        let begun = contain("the call", pin!(beginning.begin(command))).await.flatten();
        match claimed.keep_if_ok(begun).await? {
            Begun::Ready(ready) => Ok(Started::Ready(ready, claimed)),
            Begun::Repeat(call, outcome) => {
                claimed.writer.release().await;
                Ok(Started::Over(call, outcome))
            }
        }
    }
}

/// Hands the claim to the run's keeper, and has the run keep to what is stored with it.
fn opened<G: DurableGraph>(
    thread: Thread<G>,
    Ready { board, mut keeper, call, run, update }: Ready<G>,
    claimed: Claimed,
    once_stopped: Status,
    settings: &mut Settings<G>,
) -> Opened<G, StepWriter<G>> {
    let options = settings.options();
    if let Some(RunStart { id, context, caller, settings }) = run {
        options.stored = settings;
        options.run = RunScope { id: Some(RunId(id)), context: context.map(|it| it.0), caller };
    }
    let deadline = options.time_left().and_then(|(left, _)| Instant::now().checked_add(left));
    let head = keeper.writer.thread().head().map(|head| (head.step, head.visit));
    let (step, visit) = head.unwrap_or_default();
    let scope = Scope { writer: Some(keeper.writer.clone()), ..Scope::default() };
    let (start, run) = (call, options.run.id);
    keeper.call = Some(Box::new(ThreadCall {
        thread,
        claim: claimed.writer,
        start,
        run,
        update,
        is_refused: false,
        once_stopped,
        deadline,
    }));
    Opened { board, keeper, scope: Some(Box::new(scope)), step, visit }
}

impl<G: DurableGraph, F: Final<G::State>> Launch<G> for OnThread<G, F> {
    type Output = Outcome<F>;
    type Final = F;
    type Keeper = StepWriter<G>;
    type Loaded = Opened<G, StepWriter<G>>;

    async fn load(self, settings: &mut Settings<G>) -> Result<Self::Loaded, Error> {
        let outcome = match self.start(settings, Mode::Run).await? {
            Ok(opened) => return Ok(opened),
            Err(Started::Over(_, outcome)) => outcome,
            Err(_) => None,
        };
        // The run has nothing to do but give this outcome.
        let (state, pause) = match outcome {
            Some(Outcome::Done(state)) => (state, None),
            outcome => (G::State::default(), outcome.and_then(Outcome::paused)),
        };
        let (state, mut keeper) =
            StepWriter::of_thread(&Arc::new(Writer::in_memory()), Typed::new(state));
        keeper.known_pause = pause.map(Box::new);
        Ok(Opened { board: Board::new(state), keeper, scope: None, step: 0, visit: 0 })
    }

    fn open(loaded: Self::Loaded) -> Self::Loaded {
        loaded
    }

    async fn close(
        board: Frozen<G>,
        keeper: StepWriter<G>,
        _: u64,
        halt: Result<Halt, Error>,
    ) -> Result<Self::Output, Error> {
        close(board, keeper, halt, F::IS_SHARED).await.map(Closed::into_outcome)
    }

    fn outcome(outcome: Self::Output) -> Self::Output {
        outcome
    }
}

/// Ends a run that a host has opened. The host needs the state of a paused run too.
pub enum Hosted {}

impl<G: DurableGraph> Launch<G> for Hosted {
    type Output = Closed<G::State>;
    type Final = Arc<G::State>;
    type Keeper = StepWriter<G>;
    type Loaded = Opened<G, StepWriter<G>>;

    async fn load(self, _: &mut Settings<G>) -> Result<Self::Loaded, Error> {
        match self {}
    }

    fn open(loaded: Self::Loaded) -> Self::Loaded {
        loaded
    }

    fn outcome(closed: Self::Output) -> Outcome<Self::Final> {
        closed.into_outcome()
    }

    fn close(
        board: Frozen<G>,
        keeper: StepWriter<G>,
        _: u64,
        halt: Result<Halt, Error>,
    ) -> impl Future<Output = Result<Self::Output, Error>> + Send {
        close(board, keeper, halt, true)
    }
}
