use super::{
    Format, Host, HostedGraph, Listener, Payloads, Shared, graph::Registered, scheduler::Scheduler,
};
use crate::{
    checkpoint::Checkpointer,
    graph::DurableGraph,
    run::Run,
    thread::{App, OnThread},
};
use indexmap::IndexMap;
use std::{fmt, sync::Arc, time::Duration};
use tokio::sync::Semaphore;

/// A [`Host`] that has not started.
#[must_use = "nothing is hosted until `start`"]
pub struct HostBuilder<F: Format = Payloads> {
    checkpointer: Arc<dyn Checkpointer>,
    graphs: IndexMap<String, Arc<dyn HostedGraph<F>>>,
    listener: Option<Box<dyn Listener<F>>>,
    max_calls: usize,
    wake_every: Duration,
    schedules: bool,
}

impl<F: Format> HostBuilder<F> {
    /// A host whose threads are in `checkpointer`, with no graph yet.
    pub fn new(checkpointer: impl Checkpointer) -> Self {
        Self {
            checkpointer: Arc::new(checkpointer),
            graphs: IndexMap::new(),
            listener: None,
            max_calls: 4096,
            wake_every: Duration::from_secs(1),
            schedules: true,
        }
    }

    /// Hosts `graph` under `name`.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn graph<G: DurableGraph>(self, name: impl Into<String>, graph: G) -> Self {
        let app = App::on(graph, self.checkpointer.clone());
        self.app(name, app, |run| run)
    }

    /// The same, for an app with its own warm threads, history and expiry. `settings` may give each
    /// call limits, such as `|run| run.step_limit(5000)`, which those of a command override.
    ///
    /// An app on other storage than the host's is run when asked, and its calls can be cancelled,
    /// but its threads are not listed, woken or expired.
    pub fn app<G: DurableGraph>(
        mut self,
        name: impl Into<String>,
        app: App<G>,
        settings: impl Fn(Run<G, OnThread<G>>) -> Run<G, OnThread<G>> + Send + Sync + 'static,
    ) -> Self {
        let name = name.into();
        assert!(!self.graphs.contains_key(&name), "two graphs have the name {name:?}");
        self.graphs.insert(name, Arc::new(Registered::new(app, settings)));
        self
    }

    /// Tells `listener` of every call that this host runs, also those that it wakes by itself.
    pub fn listener(mut self, listener: impl Listener<F>) -> Self {
        self.listener = Some(Box::new(listener));
        self
    }

    /// Runs at most this many calls at once: 4,096 by default. One more is `TooManyRuns`.
    pub fn max_calls(mut self, calls: usize) -> Self {
        self.max_calls = calls;
        self
    }

    /// How often to look for timers, dead runners and expired threads: each second by default.
    /// Signals, queued input and cancels are seen at once, where the back end can tell.
    pub fn wake_every(mut self, period: Duration) -> Self {
        self.wake_every = period;
        self
    }

    /// Leaves waking and expiry to the caller, who has a scheduler of its own. Cancels are still heard.
    pub fn without_scheduler(mut self) -> Self {
        self.schedules = false;
        self
    }

    /// Starts the host.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn start(self) -> Host<F> {
        let Self { checkpointer, graphs, listener, wake_every, schedules, .. } = self;
        let max_calls = u32::try_from(self.max_calls).unwrap_or(u32::MAX).min(1 << 28);
        let (live, recoveries, stopping, aborting) = Default::default();
        let slots = Arc::new(Semaphore::new(max_calls as usize));
        let shared = Shared {
            checkpointer,
            graphs,
            listener,
            live,
            slots,
            max_calls,
            recoveries,
            stopping,
            aborting,
        };
        let host = Host(Arc::new(shared));
        Scheduler::spawn(&host, wake_every, schedules);
        host
    }
}

impl<F: Format> fmt::Debug for HostBuilder<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuilder").field("graphs", &self.graphs.keys()).finish_non_exhaustive()
    }
}
