//! A client's calls to the workflow of one thread.

use super::{
    Fleet, failed,
    messages::{Nudge, Order},
    workflow::ThreadWorkflow,
};
use crate::{Error, ErrorKind};
use siphasher::sip128::{Hasher128, SipHasher13};
use std::hash::Hasher;
use temporalio_client::{
    WorkflowStartOptions,
    errors::{WorkflowGetResultError, WorkflowStartError},
};

/// The longest workflow id that all of Temporal's databases take.
const MAX_ID_BYTES: usize = 255;

/// How Temporal refuses a signal to a workflow that has had its fill. The refusal has no type.
const TOO_MANY_SIGNALS: &str = "limit for signal events";

#[derive(Clone)]
pub struct Link {
    pub fleet: Fleet,
    order: Order,
    workflow: String,
}

impl Link {
    pub fn new(fleet: &Fleet, graph: &str, thread: &str) -> Self {
        let workflow = workflow_id(&fleet.queue, graph, thread);
        let (graph, thread) = (graph.to_owned(), thread.to_owned());
        let order = Order { graph, thread, takeover: fleet.takeover, wake_at: None };
        Self { fleet: fleet.clone(), order, workflow }
    }

    /// Has a worker look at the thread, and starts the workflow if it is not open.
    pub async fn wake(&self) -> Result<(), Error> {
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
        match started.await {
            Ok(_) => Ok(()),
            // No worker is alive to hand over. The first one hears the nudges before this.
            Err(WorkflowStartError::Rpc(why)) if why.message().contains(TOO_MANY_SIGNALS) => Ok(()),
            Err(why) => {
                let what =
                    "all is recorded, and a worker will find it, but Temporal could not be told";
                Err(failed(what, why).on_thread(&order.thread))
            }
        }
    }

    /// Finishes only if the workflow that was last woken runs out of tries. Any other end of it
    /// says nothing that the log does not.
    pub async fn given_up(&self) -> Error {
        let workflow = self.fleet.client.get_workflow_handle::<ThreadWorkflow>(&self.workflow);
        if let Err(WorkflowGetResultError::Failed(failure)) =
            workflow.get_result(Default::default()).await
            && let Some(cause) = std::iter::successors(failure.cause(), |it| it.cause()).last()
        {
            let message = format!("no worker could run it: {}", cause.failure().message);
            return Error::new(ErrorKind::Fleet, message).on_thread(&self.order.thread);
        }
        std::future::pending().await
    }
}

/// `queue/graph/thread`, or a hash where Temporal would refuse that or two threads could share it.
/// Open workflows are found by it, so it must never change.
fn workflow_id(queue: &str, graph: &str, thread: &str) -> String {
    let plain = format!("{queue}/{graph}/{thread}");
    if plain.len() <= MAX_ID_BYTES && !plain.contains(char::is_control) && !queue.contains('/') {
        return plain;
    }
    let mut hasher = SipHasher13::new();
    for part in [queue, graph, thread] {
        hasher.write(&(part.len() as u64).to_le_bytes());
        hasher.write(part.as_bytes());
    }
    format!("agentflow-{:032x}", hasher.finish128().as_u128())
}
