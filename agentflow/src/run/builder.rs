use super::{
    Board, Event, Frozen, Halt, InMemory, Keeper, Machine, Outcome, RunStream, StreamMode, Watch,
    poll::{poll_contained, polling},
};
use crate::{
    context::{Ctx, Limits, Observer, Scope, Stop, Tap, Task},
    error::{Error, ErrorKind},
    graph::{Graph, Node, NodeSet},
};
use futures_util::future::BoxFuture;
use std::{pin::pin, sync::Arc, time::Duration};

/// How a run begins and ends: in memory, or on a thread.
pub trait Launch<G: Graph>: Send + 'static {
    /// What awaiting the run gives.
    type Output;
    #[doc(hidden)]
    type Keeper: Keeper<G>;

    /// What it takes to begin. In memory that is only the state, which is cheap to pass around.
    #[doc(hidden)]
    type Loaded: Send;

    #[doc(hidden)]
    fn load(self, deps: &G::Deps) -> impl Future<Output = Result<Self::Loaded, Error>> + Send;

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
    fn outcome(output: Self::Output) -> Outcome<G::State>;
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
    settings: Settings<G>,
}

struct Settings<G: Graph> {
    deps: Arc<G::Deps>,
    limits: Limits,
    timeout: Option<Duration>,
    stop: Option<Arc<Stop>>,
    breakpoints: G::Set,
}

type Watcher<S> = (Arc<Tap>, Box<Watch<S, Event<S>>>);

impl<G: Graph, L: Launch<G>> Run<G, L> {
    #[inline]
    pub(crate) fn new(graph: G, launch: L) -> Self {
        let (deps, limits) = (graph.into_deps(), Limits::default());
        let settings =
            Settings { deps, limits, timeout: None, stop: None, breakpoints: G::Set::EMPTY };
        Self { launch, settings }
    }

    /// Fails the run rather than take more than `steps` steps in this call: 1,000 by default.
    /// Each subgraph may take as many again.
    pub fn step_limit(mut self, steps: u64) -> Self {
        self.settings.limits.steps = steps;
        self
    }

    /// Keeps at most this many of a step's tasks in flight: 256 by default, and at least 1.
    pub fn concurrency(mut self, tasks: usize) -> Self {
        self.settings.limits.tasks = tasks.max(1);
        self
    }

    /// Cancels the step in flight and fails the run once it has taken this long.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.timeout = Some(limit);
        self
    }

    /// Ends the run at the next barrier, its own or a subgraph's, after `future` finishes.
    pub fn stop_on(mut self, future: impl Future + Send + 'static) -> Self {
        self.settings.stop = Some(Arc::new(Stop::new(future)));
        self
    }

    pub(crate) fn into_parts(self) -> (L, Arc<G::Deps>) {
        (self.launch, self.settings.deps)
    }

    pub(crate) fn with_breakpoints(mut self, nodes: impl IntoIterator<Item = G::Node>) -> Self {
        nodes.into_iter().for_each(|node| self.settings.breakpoints.add(node.index()));
        self
    }

    /// Begins the run, and gives its events. The last item is the outcome or the error.
    ///
    /// The run goes on in a tokio task, a few events ahead of the reader at most.
    pub async fn stream(self, mode: StreamMode<G::State>) -> Result<RunStream<G::State>, Error> {
        let Self { launch, settings } = self;
        let loaded = launch.load(&settings.deps).await?;
        Ok(RunStream::spawn(mode, |tap, watch| {
            // Begun here and not in the stream's task, so that its span lies in the caller's.
            let run = settings.finish::<L>(loaded, Some((tap, Box::new(watch))));
            async move { run.await.map(L::outcome) }
        }))
    }
}

impl<G: Graph> Settings<G> {
    /// Not an `async fn`, which would copy its arguments twice more.
    #[inline(always)]
    fn finish<L: Launch<G>>(
        self,
        loaded: L::Loaded,
        watcher: Option<Watcher<G::State>>,
    ) -> impl Future<Output = Result<L::Output, Error>> {
        let Self { deps, limits, timeout, stop, breakpoints } = self;
        let Opened { board, keeper, mut scope, step, visit } = L::open(loaded);
        let (tap, watch) = watcher.unzip();
        let observer =
            Observer::of_run(G::TOPOLOGY.name, scope.as_ref().and_then(|it| it.thread()));
        if tap.is_some() || stop.is_some() || observer.is_some() {
            let scope = scope.get_or_insert_default();
            (scope.tap, scope.stop, scope.observer) = (tap.clone(), stop.clone(), observer);
        }
        let cx = Ctx { deps, task: Task::new(scope.map(Arc::from), limits, step, visit) };
        let mut machine = Machine::new(board, cx, keeper);
        (machine.watch, machine.breakpoints) = (watch, breakpoints);
        async move {
            let halt = {
                let mut drive = pin!(machine.drive());
                let drive = pin!(polling(|waker| {
                    // Also between barriers, so that a stop with several waits gets through them.
                    stop.as_ref().map(|stop| stop.has_come(waker));
                    poll_contained("the run", drive.as_mut(), waker)
                }));
                match timeout {
                    None => drive.await,
                    Some(limit) => Box::pin(Tap::within(tap.as_deref(), limit, drive))
                        .await
                        .unwrap_or_else(|| {
                            Err(Error::new(
                                ErrorKind::Timeout,
                                format!("the run took longer than {limit:?}"),
                            ))
                        }),
                }
            };
            let halt = halt.flatten().map_err(|error| error.at_step(machine.cx.task.step));
            machine.report_end(&halt);
            L::close(machine.board, machine.keeper, machine.cx.task.step, halt).await
        }
    }
}

impl<G: Graph, L: Launch<G>> IntoFuture for Run<G, L> {
    type Output = Result<L::Output, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    #[inline]
    fn into_future(self) -> Self::IntoFuture {
        // With its room taken first, the future is made in place and not copied there.
        let room = Box::new_uninit();
        let run = Box::write(room, async move {
            let loaded = self.launch.load(&self.settings.deps).await?;
            self.settings.finish::<L>(loaded, None).await
        });
        Box::into_pin(run as Box<dyn Future<Output = Self::Output> + Send>)
    }
}
