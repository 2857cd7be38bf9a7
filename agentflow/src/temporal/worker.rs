use super::{
    Fleet,
    activity::{Registered, Runner, Runners, Stopping},
    failed,
    workflow::ThreadWorkflow,
};
use crate::{App, Error, ErrorKind, OnThread, Run, graph::DurableGraph};
use std::{
    collections::BTreeMap,
    fmt,
    sync::Arc,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::{
    Runtime, WorkerOptions,
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};
use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
};

/// Workflow tasks take a moment each, whatever the threads do.
const WORKFLOW_SLOTS: usize = 100;

const CANNOT_START: &str = "the worker cannot start";

/// Runs the threads that Temporal hands it. Made by [`Fleet::worker`].
#[must_use = "a worker does nothing until `run_until`"]
pub struct Worker {
    fleet: Fleet,
    graphs: Vec<(&'static str, Arc<dyn Runner>)>,
    slots: usize,
}

impl Worker {
    pub(super) fn new(fleet: Fleet) -> Self {
        Self { fleet, graphs: Vec::new(), slots: 100 }
    }

    /// Runs the threads of this graph, which clients know by the name that `graph!` gave it.
    pub fn register<G: DurableGraph>(self, app: App<G>) -> Self {
        self.register_with(app, |run| run)
    }

    /// The same, with settings for each run, such as `|run| run.step_limit(5000)`. Limits count
    /// anew whenever a worker takes the thread up. `stop_on` has no effect.
    pub fn register_with<G: DurableGraph>(
        mut self,
        app: App<G>,
        settings: impl Fn(Run<G, OnThread<G>>) -> Run<G, OnThread<G>> + Send + Sync + 'static,
    ) -> Self {
        let runner: Arc<dyn Runner> = Arc::new(Registered { app, settings });
        let names = G::TOPOLOGY.aliases.iter().chain([&G::TOPOLOGY.name]);
        self.graphs.extend(names.map(|&name| (name, runner.clone())));
        self
    }

    /// Runs at most this many threads at once: 100 by default, and at least 1. A paused thread
    /// takes no slot.
    pub fn slots(mut self, threads: usize) -> Self {
        self.slots = threads.max(1);
        self
    }

    /// Works until `shutdown` finishes. Each thread then stops at its next barrier and goes to
    /// another worker at once, and this returns.
    ///
    /// Dropping the future drops the steps in flight, as a crash would.
    pub async fn run_until(self, shutdown: impl Future) -> Result<(), Error> {
        let (ask_to_stop, asked) = oneshot::channel();
        // The SDK's future is not `Send`. Nodes still run on the caller's runtime.
        let runtime = Handle::current();
        let (_alive, dropped) = oneshot::channel::<()>();
        let mut working = tokio::task::spawn_blocking(move || {
            runtime.block_on(async {
                tokio::select! {
                    biased;
                    _ = dropped => Ok(()),
                    ended = self.work(asked) => ended,
                }
            })
        });
        let shutdown = async {
            shutdown.await;
            _ = ask_to_stop.send(());
        };
        let ended = tokio::select! {
            ended = &mut working => ended,
            () = shutdown => working.await,
        };
        ended.map_err(|why| failed("the worker crashed", why))?
    }

    async fn work(self, asked_to_stop: oneshot::Receiver<()>) -> Result<(), Error> {
        let (stop, stopping) = watch::channel(false);
        let client = self.fleet.client.clone();
        let options = self.into_options(stopping)?;
        let runtime = Runtime::from_current_tokio(Default::default())
            .map_err(|why| failed(CANNOT_START, why))?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, client, options)
            .map_err(|why| failed(CANNOT_START, why))?;
        let stop_polling = StopPolling(worker.shutdown_handle());
        let wind_down = async {
            _ = asked_to_stop.await;
            // In this order, so that no thread that is handed over comes back here.
            drop(stop_polling);
            stop.send_replace(true);
            std::future::pending().await
        };
        tokio::select! {
            ended = worker.run() => ended.map_err(|why| failed("the worker failed", why)),
            never = wind_down => never,
        }
    }

    fn into_options(self, stopping: Stopping) -> Result<WorkerOptions, Error> {
        let invalid = |message: String| Err(Error::new(ErrorKind::InvalidInput, message));
        let mut graphs = BTreeMap::new();
        for (name, runner) in self.graphs {
            if graphs.insert(name, runner).is_some() {
                return invalid(format!("two graphs are named `{name}`; give each its own queue"));
            }
        }
        if graphs.is_empty() {
            return invalid("the worker has no graph; `register` one".to_owned());
        }
        let slots = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.slots))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        // The SDK refuses two workers with one connection, queue and build id.
        static WORKERS: AtomicU64 = AtomicU64::new(0);
        let number = WORKERS.fetch_add(1, Ordering::Relaxed);
        let build = format!("agentflow-{}-{number}", env!("CARGO_PKG_VERSION"));
        let options = WorkerOptions::new(&*self.fleet.queue)
            .register_workflow::<ThreadWorkflow>()
            .map_err(|why| failed(CANNOT_START, why))?
            .register_activities(Runners { graphs, stopping })
            .tuner(slots.build())
            .deployment_options(WorkerDeploymentOptions::from_build_id(build))
            // A cached workflow would wait for its worker, dead or not. Ours replay in a few events.
            .max_cached_workflows(0)
            // The activity sets the pace of its heartbeats.
            .max_heartbeat_throttle_interval(Duration::from_millis(100));
        Ok(options.build())
    }
}

/// However the worker ends, it must ask Temporal for no more work.
struct StopPolling<F: Fn()>(F);

impl<F: Fn()> Drop for StopPolling<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graphs: Vec<_> = self.graphs.iter().map(|(name, _)| name).collect();
        f.debug_struct("Worker").field("graphs", &graphs).field("slots", &self.slots).finish()
    }
}
