use super::{
    Board, Frozen, Halt, InMemory, Keeper, Machine, Outcome, RunStream, StreamMode, Watch,
    poll::{poll_contained, polling},
};
use crate::{
    codec::Payload,
    context::{Ctx, Limits, Observer, RunScope, Scope, Stop, Tap, Task, unstorable},
    error::{Error, ErrorKind},
    graph::{Graph, NodeSet},
    log::{Caller, RunSettings},
};
use futures_util::future::BoxFuture;
use serde::Serialize;
use std::{pin::pin, sync::Arc, time::Duration};
use tokio::time::Instant;

/// How a run begins and ends: in memory, or on a thread.
pub trait Launch<G: Graph>: Send + 'static {
    /// What awaiting the run gives.
    type Output;
    /// The form in which it gives the final state.
    type Final: From<G::State> + Send + 'static;
    #[doc(hidden)]
    type Keeper: Keeper<G>;

    /// What it takes to begin. In memory that is only the state, which is cheap to pass around.
    #[doc(hidden)]
    type Loaded: Send;

    /// On a thread, this also adds what the run has stored to `settings`.
    #[doc(hidden)]
    fn load(
        self,
        settings: &mut Settings<G>,
    ) -> impl Future<Output = Result<Self::Loaded, Error>> + Send;

    #[doc(hidden)]
    fn open(loaded: Self::Loaded) -> Opened<G, Self::Keeper>;

    #[doc(hidden)]
    fn close(
        board: Frozen<G>,
        keeper: Self::Keeper,
        step: u64,
        halt: Result<Halt, Error>,
    ) -> impl Future<Output = Result<Self::Output, Error>> + Send;

    #[doc(hidden)]
    fn outcome(output: Self::Output) -> Outcome<Self::Final>;
}

pub struct Opened<G: Graph, K> {
    pub board: Board<G>,
    pub keeper: K,
    pub scope: Option<Box<Scope>>,
    /// The last committed step.
    pub step: u64,
    pub visit: u64,
}

/// A run that has not begun. Await it, or [`stream`](Run::stream) it.
///
/// Dropping the future or the stream cancels the run, and all that it spawned.
#[must_use = "a run does nothing until it is awaited or streamed"]
pub struct Run<G: Graph, L = InMemory<G>> {
    pub(crate) launch: L,
    pub(crate) settings: Settings<G>,
}

pub struct Settings<G: Graph> {
    pub(crate) deps: Arc<G::Deps>,
    /// Boxed, so that a run which sets none has little to move.
    options: Option<Box<Options>>,
}

#[derive(Default)]
pub struct Options {
    /// What a thread stores with its run.
    pub stored: RunSettings,
    pub run: RunScope,
    /// Why an argument could not be encoded.
    error: Option<Error>,
    stop: Option<Arc<Stop>>,
    /// When the timeout began to count, if that was before the first step.
    pub began: Option<Instant>,
}

pub type Watcher<S, E> = (Arc<Tap>, Box<Watch<S, E>>);

impl<G: Graph, L: Launch<G>> Run<G, L> {
    #[inline]
    pub(crate) fn new(graph: G, launch: L) -> Self {
        Self { launch, settings: Settings { deps: graph.into_deps(), options: None } }
    }

    /// Fails the run rather than take more than `steps` steps in this call: 1,000 by default.
    /// Each subgraph may take as many again.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.settings.options().stored.step_limit = Some(steps);
        self
    }

    /// Keeps at most this many of a step's tasks in flight, and at least 1. By default that is 256,
    /// or as many as the `#[concurrency]` of the step's nodes add up to, if that is more.
    pub fn concurrency(mut self, tasks: usize) -> Self {
        self.settings.options().stored.concurrency = Some(tasks.max(1));
        self
    }

    /// Cancels the step in flight and fails the run once this call has taken this long.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.options().stored.timeout = Some(limit);
        self
    }

    /// Ends the run at the next barrier, its own or a subgraph's, after `future` finishes.
    pub fn stop_on(mut self, future: impl Future + Send + 'static) -> Self {
        self.settings.options().stop = Some(Arc::new(Stop::new(future)));
        self
    }

    /// Gives the run a value that its nodes, tools and subgraphs read with
    /// [`cx.context()`](Ctx::context). A thread stores it with the run, so keep credentials in the
    /// deps. On a call that resumes a run, it replaces the context from then on.
    pub fn context(mut self, context: impl Serialize) -> Self {
        match Payload::new(&context) {
            Ok(context) => self.settings.options().run.context = Some(context),
            Err(why) => return self.refused(unstorable("the context", why)),
        }
        self
    }

    /// Has the run fail with `error` before it does anything.
    pub(crate) fn refused(mut self, error: Error) -> Self {
        self.settings.options().error.get_or_insert(error);
        self
    }

    /// Says who makes this call. Nodes see who started the run as [`cx.caller()`](Ctx::caller), an
    /// answer is recorded with who gave it, and a new thread belongs to whoever made it.
    pub fn caller(mut self, caller: impl Into<Caller>) -> Self {
        self.settings.options().run.caller = Some(caller.into());
        self
    }

    /// Begins the run, and gives its events. The last item is the outcome or the error.
    ///
    /// The run goes on in a tokio task, a few events ahead of the reader at most.
    pub async fn stream(
        self,
        mode: StreamMode<G::State>,
    ) -> Result<RunStream<G::State, L::Final>, Error> {
        let Self { launch, mut settings } = self;
        let loaded = launch.load(&mut settings).await?;
        Ok(RunStream::spawn(mode, |tap, watch| {
            // Begun here and not in the stream's task, so that its span lies in the caller's.
            let run = settings.finish::<L, _>(loaded, Some((tap, Box::new(watch))));
            async move { run.await.map(L::outcome) }
        }))
    }
}

#[cold]
fn timed_out(limit: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format!("the run took longer than {limit:?}"))
}

/// Opens a thread within the run's timeout.
pub async fn within<T>(
    limit: Option<Duration>,
    opening: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let Some(limit) = limit else { return opening.await };
    tokio::time::timeout(limit, opening).await.unwrap_or_else(|_| Err(timed_out(limit)))
}

impl<G: Graph> Settings<G> {
    pub(crate) fn options(&mut self) -> &mut Options {
        self.options.get_or_insert_default()
    }

    /// Fails if an argument could not be encoded. Gives the timeout, which begins to count now.
    pub(crate) fn begin(&mut self) -> Result<Option<Duration>, Error> {
        let Some(options) = &mut self.options else { return Ok(None) };
        options.error.take().map_or(Ok(()), Err)?;
        options.began = options.stored.timeout.map(|_| Instant::now());
        Ok(options.stored.timeout)
    }

    /// Not an `async fn`, which would copy its arguments twice more.
    #[inline(always)]
    pub(crate) fn finish<L: Launch<G>, E: Send>(
        self,
        loaded: L::Loaded,
        watcher: Option<Watcher<G::State, E>>,
    ) -> impl Future<Output = Result<L::Output, Error>> {
        let Opened { board, keeper, mut scope, step, visit } = L::open(loaded);
        let (tap, watch) = watcher.unzip();
        let observer =
            Observer::of_run(G::TOPOLOGY.name, scope.as_ref().and_then(|it| it.thread()));
        if tap.is_some() || observer.is_some() {
            let scope = scope.get_or_insert_default();
            (scope.tap, scope.observer) = (tap.clone(), observer);
        }
        let (mut limits, mut breakpoints, mut options) =
            (Limits::default(), G::Set::EMPTY, self.options);
        if let Some(options) = &mut options {
            options.apply::<G>(&mut scope, &mut limits, &mut breakpoints);
        }
        let cx =
            Ctx { deps: self.deps, task: Task::new(scope.map(Arc::from), limits, step, visit) };
        let mut machine = Machine::new(board, cx, keeper);
        (machine.watch, machine.breakpoints) = (watch, breakpoints);
        async move {
            let halt = {
                let stop = options.as_ref().and_then(|options| options.stop.as_deref());
                let mut drive = pin!(machine.drive());
                let drive = pin!(polling(|waker| {
                    // Also between barriers, so that a stop with several waits gets through them.
                    stop.map(|stop| stop.has_come(waker));
                    poll_contained("the run", drive.as_mut(), waker)
                }));
                match options.as_ref().and_then(|options| options.time_left()) {
                    None => drive.await,
                    Some((left, limit)) => (Box::pin(Tap::within(tap.as_deref(), left, drive))
                        .await)
                        .unwrap_or_else(|| Err(timed_out(limit))),
                }
            };
            let halt = halt.flatten().map_err(|error| error.at_step(machine.cx.task.step));
            machine.report_end(&halt);
            L::close(machine.board, machine.keeper, machine.cx.task.step, halt).await
        }
    }
}

impl Options {
    fn apply<G: Graph>(
        &mut self,
        scope: &mut Option<Box<Scope>>,
        limits: &mut Limits,
        breakpoints: &mut G::Set,
    ) {
        let RunSettings { step_limit, concurrency, pause_before, .. } = &self.stored;
        *limits = Limits { steps: step_limit.unwrap_or(limits.steps), tasks: *concurrency };
        let nodes = pause_before.iter().flatten().filter_map(|name| G::TOPOLOGY.position(name));
        nodes.for_each(|node| breakpoints.add(node));
        let RunScope { id, context, caller } = &self.run;
        if id.is_some() || context.is_some() || caller.is_some() {
            scope.get_or_insert_default().run = Some(Arc::new(std::mem::take(&mut self.run)));
        }
        if let Some(stop) = &self.stop {
            scope.get_or_insert_default().stop = Some(stop.clone());
        }
    }

    /// What is left of the timeout, and all of it.
    pub fn time_left(&self) -> Option<(Duration, Duration)> {
        let (limit, spent) = (self.stored.timeout?, self.began.map(|began| began.elapsed()));
        Some((limit.saturating_sub(spent.unwrap_or_default()), limit))
    }
}

impl<G: Graph, L: Launch<G>> IntoFuture for Run<G, L> {
    type Output = Result<L::Output, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    #[inline]
    fn into_future(mut self) -> Self::IntoFuture {
        // With its room taken first, the future is made in place and not copied there.
        let room = Box::new_uninit();
        let run = Box::write(room, async move {
            let loaded = self.launch.load(&mut self.settings).await?;
            self.settings.finish::<L, ()>(loaded, None).await
        });
        Box::into_pin(run as Box<dyn Future<Output = Self::Output> + Send>)
    }
}
