//! A client's calls to the workflow of one thread.

use super::{
    Fleet, failed,
    messages::{Nudge, Order},
    workflow::ThreadWorkflow,
};
use crate::{Error, ErrorKind, log::Id};
use std::time::Duration;
use temporalio_client::{
    Client, WorkflowGetResultOptions, WorkflowHandle, WorkflowStartOptions,
    errors::{WorkflowGetResultError, WorkflowInteractionError},
};
use temporalio_common::HasWorkflowDefinition;

/// The longest workflow id that all of Temporal's databases take.
const MAX_ID_BYTES: usize = 255;

#[derive(Clone)]
pub struct Link {
    fleet: Fleet,
    order: Order,
    workflow: String,
}

/// The run of the workflow that has heard a wake. It ends only after a worker has seen the thread.
pub struct Woken(WorkflowHandle<Client, <ThreadWorkflow as HasWorkflowDefinition>::Run>);

impl Link {
    pub fn new(fleet: &Fleet, graph: &str, thread: &str) -> Self {
        let workflow = workflow_id(&fleet.queue, graph, thread);
        let (graph, thread) = (graph.to_owned(), thread.to_owned());
        let order = Order { graph, thread, takeover: fleet.takeover, wake_at: None };
        Self { fleet: fleet.clone(), order, workflow }
    }

    pub fn takeover(&self) -> Duration {
        self.order.takeover
    }

    /// Has a worker look at the thread, and starts the workflow if it is not open.
    pub async fn wake(&self) -> Result<Woken, Error> {
        let Self { fleet, order, workflow } = self;
        let options =
            WorkflowStartOptions::new(&*fleet.queue, workflow).task_timeout(order.takeover);
        let (run, nudge) = (ThreadWorkflow::run, ThreadWorkflow::nudge);
        let started = fleet.client.signal_with_start_workflow(
            run,
            order.clone(),
            nudge,
            Nudge::Wake,
            options.build(),
        );
        started.await.map(Woken).map_err(|why| {
            let what =
                "all is recorded, but Temporal could not be told; `outcome` or `adopt` tries again";
            failed(what, why).on_thread(&order.thread)
        })
    }

    /// Nudges the workflow, if it is open.
    pub async fn nudge(&self, nudge: Nudge) -> Result<(), Error> {
        let workflow = self.fleet.client.get_workflow_handle::<ThreadWorkflow>(&self.workflow);
        match workflow.signal(ThreadWorkflow::nudge, nudge, Default::default()).await {
            Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
            Err(why) => {
                Err(failed("Temporal could not be told", why).on_thread(&self.order.thread))
            }
        }
    }
}

impl Woken {
    /// Waits until the workflow leaves the thread at rest, or gives up on it.
    pub async fn ended(self) -> Result<(), Error> {
        let this_run = WorkflowGetResultOptions::builder().follow_runs(false).build();
        match self.0.get_result(this_run).await {
            Ok(())
            | Err(
                WorkflowGetResultError::ContinuedAsNew | WorkflowGetResultError::Cancelled { .. },
            ) => Ok(()),
            Err(WorkflowGetResultError::Failed(failure)) => {
                let causes = std::iter::successors(Some(&*failure), |failure| failure.cause());
                let why = &causes.last().unwrap_or(&failure).failure().message;
                Err(Error::new(ErrorKind::Fleet, format!("no worker could run it: {why}")))
            }
            Err(why) => Err(failed("cannot wait for the thread", why)),
        }
    }
}

/// `queue/graph/thread`, or a hash where Temporal would refuse that or two threads could share it.
fn workflow_id(queue: &str, graph: &str, thread: &str) -> String {
    let plain = format!("{queue}/{graph}/{thread}");
    if plain.len() <= MAX_ID_BYTES && !plain.contains(char::is_control) && !queue.contains('/') {
        return plain;
    }
    format!("agentflow-{}", Id(0).child(&[queue, graph, thread].map(str::as_bytes)))
}
