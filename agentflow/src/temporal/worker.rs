use super::{Fleet, activity::Runners, connect, failed, sweep::sweep, workflow::ThreadWorkflow};
use crate::{
    App, Error, ErrorKind, OnThread, Run,
    checkpoint::Checkpointer,
    graph::{DurableGraph, Topology},
    host::{Host, HostBuilder},
};
use std::{collections::HashSet, fmt, sync::Arc, time::Duration};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::{
    Runtime, WorkerOptions,
    runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder},
};
use tokio::{runtime::Handle, sync::oneshot};

/// Workflow tasks take a moment each, whatever the threads do.
const WORKFLOW_SLOTS: usize = 100;

const CANNOT_START: &str = "the worker cannot start";

/// Runs the threads that Temporal hands it. Made by [`Fleet::worker`].
#[must_use = "a worker does nothing until `run_until`"]
pub struct Worker {
    fleet: Fleet,
    graphs: Vec<Registered>,
    slots: usize,
}

struct Registered {
    topology: &'static Topology,
    checkpointer: Arc<dyn Checkpointer>,
    add: Box<dyn FnOnce(HostBuilder) -> HostBuilder + Send + Sync>,
}

impl Worker {
    pub(super) fn new(fleet: Fleet) -> Self {
        Self { fleet, graphs: Vec::new(), slots: 100 }
    }

    /// Runs the threads of this graph, which clients know by the name that `graph!` gave it.
    pub fn register<G: DurableGraph>(self, app: App<G>) -> Self {
        self.register_with(app, |run| run)
    }

    /// The same, with limits for the runs that set none, such as `|run| run.step_limit(5000)`.
    /// `stop_on` has no effect.
    pub fn register_with<G: DurableGraph>(
        mut self,
        app: App<G>,
        settings: impl Fn(Run<G, OnThread<G>>) -> Run<G, OnThread<G>> + Send + Sync + 'static,
    ) -> Self {
        let (topology, checkpointer) = (G::TOPOLOGY, app.checkpointer().clone());
        let add = Box::new(move |host: HostBuilder| host.app(topology.name, app, settings));
        self.graphs.push(Registered { topology, checkpointer, add });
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
    /// Nodes run on the caller's runtime. Dropping the future drops their steps in flight.
    pub async fn run_until(self, shutdown: impl Future) -> Result<(), Error> {
        let Self { fleet, graphs, slots } = self;
        let (host, nodes, slot) = (start_host(graphs)?, Handle::current(), Arc::new(()));
        let _abort = OnDrop(|| {
            let host = host.clone();
            nodes.spawn(async move { host.shutdown(Duration::ZERO).await });
        });
        // The runners hold one count, and each activity another.
        let taken = Arc::downgrade(&slot);
        let has_room = || taken.strong_count() <= slots;
        let runners = Runners { host: host.clone(), nodes: nodes.clone(), slot };

        // A thread and a connection of its own, so that no node can hold up a heartbeat.
        let ((ask_to_stop, asked), (report, mut working)) =
            (oneshot::channel(), oneshot::channel());
        let settings = fleet.clone();
        let polling = move || poll(&settings, runners, slots, asked);
        let thread = std::thread::Builder::new().name("agentflow-temporal".to_owned());
        thread.spawn(move || report.send(polling())).map_err(|why| failed(CANNOT_START, why))?;

        let ended = tokio::select! {
            ended = &mut working => Some(ended),
            _ = shutdown => None,
            never = sweep(&fleet, &host, has_room) => match never {},
        };
        drop(ask_to_stop);
        let ended = match ended {
            Some(ended) => ended,
            None => working.await,
        };
        host.shutdown(Duration::MAX).await;
        ended.map_err(|why| failed("the worker crashed", why))?
    }
}

fn start_host(graphs: Vec<Registered>) -> Result<Host, Error> {
    let invalid = |message: String| Err(Error::new(ErrorKind::InvalidInput, message));
    let mut names = HashSet::new();
    if let Some(name) =
        graphs.iter().flat_map(|it| it.topology.names()).find(|&it| !names.insert(it))
    {
        return invalid(format!("two graphs are named `{name}`; give each its own queue"));
    }
    let Some(first) = graphs.first() else {
        return invalid("the worker has no graph; `register` one".to_owned());
    };
    // Temporal keeps the timers, and the slots are the limit.
    let host = Host::builder(first.checkpointer.clone()).without_scheduler().max_calls(usize::MAX);
    Ok(graphs.into_iter().fold(host, |host, graph| (graph.add)(host)).start())
}

/// Takes Temporal's tasks, on a runtime of its own, until the sender of `stop` is dropped.
fn poll(
    fleet: &Fleet,
    runners: Runners,
    slots: usize,
    stop: oneshot::Receiver<()>,
) -> Result<(), Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|why| failed(CANNOT_START, why))?.block_on(async {
        let (host, nodes) = (runners.host.clone(), runners.nodes.clone());
        let (client, options) = (connect(&fleet.settings).await?, options(fleet, runners, slots)?);
        let runtime = Runtime::from_current_tokio(Default::default())
            .map_err(|why| failed(CANNOT_START, why))?;
        let mut worker = temporalio_sdk::Worker::new(&runtime, client, options)
            .map_err(|why| failed(CANNOT_START, why))?;
        let stop_polling = worker.shutdown_handle();
        let wind_down = async {
            _ = stop.await;
            // In this order, so that no thread that is handed over comes back here.
            stop_polling();
            nodes.spawn(async move { host.shutdown(Duration::MAX).await });
            std::future::pending().await
        };
        tokio::select! {
            ended = worker.run() => ended.map_err(|why| failed("the worker failed", why)),
            never = wind_down => never,
        }
    })
}

fn options(fleet: &Fleet, runners: Runners, slots: usize) -> Result<WorkerOptions, Error> {
    let slots = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
    let build = format!("agentflow-{}", env!("CARGO_PKG_VERSION"));
    let options = WorkerOptions::new(&*fleet.queue)
        .register_workflow::<ThreadWorkflow>()
        .map_err(|why| failed(CANNOT_START, why))?
        .register_activities(runners)
        .tuner(slots.build())
        .deployment_options(WorkerDeploymentOptions::from_build_id(build))
        // A cached workflow would wait for its worker, dead or not. Ours replay in a few events.
        .max_cached_workflows(0)
        // The activity sets the pace of its heartbeats.
        .max_heartbeat_throttle_interval(Duration::from_millis(100));
    Ok(options.build())
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let graphs: Vec<_> = self.graphs.iter().map(|it| it.topology.name).collect();
        f.debug_struct("Worker").field("graphs", &graphs).field("slots", &self.slots).finish()
    }
}
