//! A graph with its types erased, so that one host can hold several.

use super::{
    Command, Format,
    runner::{self, Job},
};
use crate::{
    error::Error,
    graph::{DurableGraph, Topology},
    log::{CallId, Place},
    run::{Run, Update},
    state::{AllFields, Durable, FieldInfo},
    thread::{AnyThread, App, OnThread, Snapshot},
};
use futures_util::{StreamExt, TryStreamExt, future::BoxFuture, stream::BoxStream};

/// One of a host's graphs, with states and updates in the host's [`Format`]. It reads any thread that
/// it is given, so ask [`Host::graph_of`](super::Host::graph_of) which graph to use.
pub trait HostedGraph<F: Format>: Runs<F> {
    /// Its nodes and edges.
    fn topology(&self) -> &'static Topology;

    /// The fields that its state stores, by the names that they are stored under.
    fn fields(&self) -> Vec<FieldInfo>;

    /// The state before any input.
    fn default_state(&self) -> Result<F::Value, Error>;

    /// Reads an update, and writes it again as the graph has understood it.
    fn check_update(&self, update: &F::Value) -> Result<F::Value, Error>;

    /// The thread with this id, in this graph's storage and with its names for renamed nodes.
    fn thread(&self, id: &str) -> AnyThread;

    /// As [`Thread::history_from`](crate::Thread::history_from).
    fn history(
        &self,
        thread: &str,
        from: u64,
    ) -> BoxStream<'static, Result<Snapshot<F::Value>, Error>>;

    /// As [`Thread::snapshot_after`](crate::Thread::snapshot_after).
    fn snapshot_after(&self, thread: &str, call: CallId) -> BoxFuture<'static, Found<F::Value>>;

    /// The thread at `step`, or as it is now.
    fn snapshot(&self, thread: &str, step: Option<u64>) -> BoxFuture<'static, Found<F::Value>> {
        let mut history = self.history(thread, step.unwrap_or(u64::MAX));
        Box::pin(async move {
            Ok(history.try_next().await?.filter(|it| step.is_none_or(|step| it.step == step)))
        })
    }
}

type Found<V> = Result<Option<Snapshot<V>>, Error>;

/// What only the host itself asks of a graph.
pub trait Runs<F: Format>: Send + Sync {
    #[doc(hidden)]
    fn run(&self, job: Job<F>, command: Command<F::Value>)
    -> Result<BoxFuture<'static, ()>, Error>;

    #[doc(hidden)]
    fn edit(
        &self,
        thread: &str,
        command: Command<F::Value>,
    ) -> BoxFuture<'static, Result<Place, Error>>;
}

type Configure<G> = dyn Fn(Run<G, OnThread<G>>) -> Run<G, OnThread<G>> + Send + Sync;

pub struct Registered<G: DurableGraph> {
    app: App<G>,
    configure: Box<Configure<G>>,
}

impl<G: DurableGraph> Registered<G> {
    pub fn new(
        app: App<G>,
        configure: impl Fn(Run<G, OnThread<G>>) -> Run<G, OnThread<G>> + Send + Sync + 'static,
    ) -> Self {
        Self { app: app.adopting(), configure: Box::new(configure) }
    }
}

impl<F: Format, G: DurableGraph> Runs<F> for Registered<G> {
    fn run(
        &self,
        job: Job<F>,
        command: Command<F::Value>,
    ) -> Result<BoxFuture<'static, ()>, Error> {
        let thread = self.app.thread(job.thread.id());
        let run = (self.configure)(thread.launch(command.try_map(|it| F::read(&it))?));
        Ok(Box::pin(runner::run(job, thread, run)))
    }

    fn edit(
        &self,
        thread: &str,
        command: Command<F::Value>,
    ) -> BoxFuture<'static, Result<Place, Error>> {
        let (thread, command) = (self.app.thread(thread), command.try_map(|it| F::read(&it)));
        Box::pin(async move { thread.apply(command?).await })
    }
}

impl<F: Format, G: DurableGraph> HostedGraph<F> for Registered<G> {
    fn topology(&self) -> &'static Topology {
        G::TOPOLOGY
    }

    fn fields(&self) -> Vec<FieldInfo> {
        G::State::stored_fields().collect()
    }

    fn default_state(&self) -> Result<F::Value, Error> {
        F::write(&AllFields(&G::State::default()))
    }

    fn check_update(&self, update: &F::Value) -> Result<F::Value, Error> {
        F::write(&F::read::<Update<G>>(update)?)
    }

    fn thread(&self, id: &str) -> AnyThread {
        AnyThread::clone(&self.app.thread(id))
    }

    fn history(
        &self,
        thread: &str,
        from: u64,
    ) -> BoxStream<'static, Result<Snapshot<F::Value>, Error>> {
        let history = self.app.thread(thread).history_from(from);
        history.map(|snapshot| snapshot?.try_map(|state| F::write(&AllFields(&state)))).boxed()
    }

    fn snapshot_after(&self, thread: &str, call: CallId) -> BoxFuture<'static, Found<F::Value>> {
        let thread = self.app.thread(thread);
        Box::pin(async move {
            let snapshot = thread.snapshot_after(call).await?;
            snapshot.map(|it| it.try_map(|state| F::write(&AllFields(&state)))).transpose()
        })
    }
}
