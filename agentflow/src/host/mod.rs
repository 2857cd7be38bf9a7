//! Runs many threads of many graphs, with their types erased.
//!
//! A [`Host`] starts calls in tasks of their own, runs queued input, wakes threads that are due,
//! recovers those whose runner died, cancels calls for any process, and erases what has expired.
//! The server and the Temporal worker are built on it, with nothing else than is public here.
//!
//! ```
//! use agentflow::{checkpoint::Memory, host::*, prelude::*, Payload};
//!
//! #[derive(State, Default)]
//! struct Greeting {
//!     name: String,
//!     text: String,
//! }
//!
//! async fn greet(state: &Greeting, _: &Ctx) -> Result<GreetingUpdate> {
//!     Ok(Greeting::update().text(format!("Hello, {}", state.name)))
//! }
//!
//! graph! { Greeter<Greeting> { START -> greet -> END; } }
//!
//! # #[tokio::main] async fn main() -> Result<()> {
//! let host = Host::builder(Memory::new()).graph("greeter", Greeter::new()).start();
//! let input = Payload::new(&GreetingUpdate::default().name("Ada"))?;
//! let call = host.start("greeter", "t", Command::new(Action::Input(input))).await?;
//! let ended = host.thread("t").ended(call.info().id).await?;
//! assert_eq!(ended.status, agentflow::RunStatus::Done);
//! host.shutdown(std::time::Duration::from_secs(25)).await;
//! # Ok(()) }
//! ```

mod builder;
mod call;
mod directory;
mod events;
mod format;
mod graph;
mod runner;
mod scheduler;

pub use crate::thread::command::{Action, Command, IfUnfinished};
pub use builder::HostBuilder;
pub use call::{Call, Ended};
pub use directory::GRAPH_LABEL;
pub use events::{Ending, HostEvent, LazyState, Listener, Sink, Wanted};
pub use format::{Format, Payloads};
pub use graph::HostedGraph;

use crate::{
    checkpoint::{Checkpointer, Status},
    error::{Error, ErrorKind},
    log::{CallId, Place},
    plumbing::lock,
    thread::{AnyThread, Threads, recovery::MAX_ATTEMPTS},
};
use indexmap::IndexMap;
use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::sync::{RwLock, Semaphore, SetOnce};

/// Graphs by name, and the calls that this process runs on their threads. It is cheap to clone, and
/// goes on until [`shutdown`](Self::shutdown), even if every handle is dropped.
pub struct Host<F: Format = Payloads>(Arc<Shared<F>>);

struct Shared<F: Format> {
    checkpointer: Arc<dyn Checkpointer>,
    graphs: IndexMap<String, Arc<dyn HostedGraph<F>>>,
    listener: Option<Box<dyn Listener<F>>>,
    live: Mutex<HashMap<CallId, Call>>,
    /// A permit for each call that may be running.
    slots: Arc<Semaphore>,
    max_calls: u32,
    /// Recoveries share this until they have made progress. A last attempt has it alone.
    recoveries: Arc<RwLock<()>>,
    /// Asks calls to stop at their next barrier.
    stopping: SetOnce<()>,
    /// Drops the calls that have not.
    aborting: SetOnce<()>,
}

impl<F: Format> Clone for Host<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Host {
    /// Begins to describe a host whose threads are in `checkpointer`, and that takes and gives
    /// states and updates as [`Payload`](crate::Payload)s. [`HostBuilder::new`] has other formats.
    pub fn builder(checkpointer: impl Checkpointer) -> HostBuilder {
        HostBuilder::new(checkpointer)
    }
}

impl<F: Format> Host<F> {
    /// The thread with this id, whatever graph it is of.
    pub fn thread(&self, id: impl AsRef<str>) -> AnyThread {
        AnyThread::new(self.0.checkpointer.clone(), id)
    }

    /// The threads of its graphs, and those that have no graph yet.
    pub fn threads(&self) -> Threads {
        let names = self.0.graphs.values().flat_map(|graph| graph.topology().names());
        Threads::new(self.0.checkpointer.clone()).graphs(names.chain([""]))
    }

    /// Where it keeps its threads.
    pub fn checkpointer(&self) -> &Arc<dyn Checkpointer> {
        &self.0.checkpointer
    }

    /// The call with this id, while this process runs it.
    pub fn live(&self, call: CallId) -> Option<Call> {
        lock(&self.0.live).get(&call).cloned()
    }

    /// Gives the graph `graph` a command for `thread`, and returns once that is recorded, queued or
    /// refused. The call then goes on in a task of its own, even if this future is dropped first.
    ///
    /// Another graph's thread is refused, unless this host has that graph too and the thread is done.
    pub async fn start(
        &self,
        graph: &str,
        thread: &str,
        command: Command<F::Value>,
    ) -> Result<Call, Error> {
        self.launch(graph, thread, self.guarded(graph, command), None).await
    }

    /// The same, for a command that [is an edit](Command::is_edit). Gives the place that the thread
    /// is then at.
    pub async fn edit(
        &self,
        graph: &str,
        thread: &str,
        command: Command<F::Value>,
    ) -> Result<Place, Error> {
        self.graph(graph)?.edit(thread, self.guarded(graph, command)).await
    }

    /// [Wakes](crate::Thread::wake) a thread as the graph `graph`, or refuses with `NotDue` or `Busy`.
    /// A last attempt at recovery first waits until this host's other recoveries have made progress,
    /// and they for it, so that a run which kills the process takes no other with it.
    pub async fn wake(&self, graph: &str, thread: &str) -> Result<Call, Error> {
        let summary = self.graph(graph)?.thread(thread).summary().await?;
        let running = summary.filter(|summary| summary.status == Status::Running);
        let recoveries = self.0.recoveries.clone();
        let turn = match running {
            Some(summary) if summary.attempts >= MAX_ATTEMPTS => {
                Some(runner::RecoveryTurn::Alone(recoveries.write_owned().await))
            }
            Some(_) => Some(runner::RecoveryTurn::Shared(recoveries.read_owned().await)),
            None => None,
        };
        self.launch(graph, thread, self.guarded(graph, Command::new(Action::Wake)), turn).await
    }

    /// [Cancels](AnyThread::cancel) a call, at once if this process runs it.
    pub async fn cancel(&self, thread: &AnyThread, id: CallId) -> Result<(), Error> {
        thread.request_cancel(id, false).await?;
        if let Some(call) = self.live(id) {
            call.drop_for_cancel();
            call.ended().await;
        }
        thread.await_cancel(id).await
    }

    /// Whether [`shutdown`](Self::shutdown) has been called.
    pub fn is_shutting_down(&self) -> bool {
        self.0.stopping.initialized()
    }

    /// Waits until [`shutdown`](Self::shutdown) is called.
    pub async fn shutting_down(&self) {
        self.0.stopping.wait().await;
    }

    /// Refuses new calls, and stops each call at its next barrier, or drops its step once `patience`
    /// is up. Their threads stay `Running`, for the next host, and no attempt is counted.
    pub async fn shutdown(&self, patience: Duration) {
        let Shared { slots, max_calls, stopping, aborting, .. } = &*self.0;
        _ = stopping.set(());
        _ = tokio::time::timeout(patience, slots.acquire_many(*max_calls)).await;
        _ = aborting.set(());
        _ = slots.acquire_many(*max_calls).await;
    }
}

fn shutting_down() -> Error {
    Error::new(ErrorKind::ShuttingDown, "the host is shutting down; its runs go on with the next")
}

impl<F: Format> fmt::Debug for Host<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("graphs", &self.0.graphs.keys()).finish_non_exhaustive()
    }
}
