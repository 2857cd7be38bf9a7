//! Threads that run on many machines, with [Temporal](https://temporal.io) as the queue.
//!
//! A client records inputs and answers in the checkpointer, and tells Temporal only which thread
//! has steps to take. Temporal hands that thread to a [`Worker`], to another if that one dies, and
//! keeps its timers. No input, answer or state passes through Temporal, and nodes need not be
//! deterministic.
//!
//! ```no_run
//! use agentflow::{App, Error, graph::DurableGraph, temporal::Fleet};
//!
//! // On each worker. Every process's `app` has the same networked checkpointer.
//! async fn work(app: App<impl DurableGraph>, shutdown: impl Future + Send) -> Result<(), Error> {
//!     Fleet::connect("temporal:7233").await?.worker().register(app).run_until(shutdown).await
//! }
//!
//! // Anywhere.
//! async fn approve(app: App<impl DurableGraph>, question: &str) -> Result<(), Error> {
//!     let app = Fleet::connect("temporal:7233").await?.app(app);
//!     app.thread("ticket-7").answer(question, true).await?;
//!     Ok(())
//! }
//! ```

mod activity;
mod cancel;
mod client;
mod link;
mod messages;
mod outcome;
mod run;
mod steps;
mod sweep;
mod worker;
mod workflow;

pub use client::{FleetApp, FleetThread};
pub use run::FleetRun;
pub use worker::Worker;

use crate::{App, Error, ErrorKind, graph::DurableGraph};
use std::{fmt, sync::Arc, time::Duration};
use temporalio_client::{
    Client, ClientOptions, ConnectionOptions, GrpcCompression, envconfig::ClientConfigProfile,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The label that holds the queue of a fleet's thread. Workers look after the threads that have it.
pub const QUEUE_LABEL: &str = "agentflow.queue";

/// A connection to Temporal, and the queue that a set of workers serves. It is cheap to clone.
#[derive(Clone)]
pub struct Fleet {
    client: Client,
    settings: Arc<(ConnectionOptions, ClientOptions)>,
    queue: Arc<str>,
    takeover: Duration,
}

impl Fleet {
    /// Connects to `host:port`, in the namespace `default` and without TLS.
    pub async fn connect(address: &str) -> Result<Self, Error> {
        let mut profile = ClientConfigProfile::default();
        profile.address = Some(address.to_owned());
        let connection = ConnectionOptions::try_from(profile).map_err(misconfigured)?;
        Self::open(connection, ClientOptions::new("default").build()).await
    }

    /// Connects as Temporal's own tools do: by `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`,
    /// `TEMPORAL_API_KEY` and `TEMPORAL_TLS_*`, or a profile in `temporal.toml`.
    pub async fn from_env() -> Result<Self, Error> {
        let (connection, options) =
            ClientOptions::load_from_config(Default::default()).map_err(misconfigured)?;
        Self::open(connection, options).await
    }

    async fn open(
        mut connection: ConnectionOptions,
        options: ClientOptions,
    ) -> Result<Self, Error> {
        connection.connect_timeout = Some(CONNECT_TIMEOUT);
        // No message is long enough to gain from it.
        connection.grpc_compression = GrpcCompression::None;
        let settings = Arc::new((connection, options));
        let client = connect(&settings).await?;
        Ok(Self { client, settings, queue: "agentflow".into(), takeover: Duration::from_secs(10) })
    }

    /// Sets Temporal's task queue: `agentflow` by default. All the workers of a queue must register
    /// the same graphs, on the same checkpointer.
    #[must_use]
    pub fn with_queue(self, queue: &str) -> Self {
        Self { queue: queue.into(), ..self }
    }

    /// Sets how long a worker may be silent before the threads that this client starts go to
    /// another: 10 s by default, from 1 s to 2 minutes. The checkpointer's lease must run out too.
    /// A worker looks twice in this time for threads that Temporal has not been told of.
    #[must_use]
    pub fn with_takeover(self, after: Duration) -> Self {
        Self { takeover: after.clamp(Duration::from_secs(1), Duration::from_secs(120)), ..self }
    }

    /// A client for the threads of `app`. It evaluates the `START` rule, and runs no node.
    pub fn app<G: DurableGraph>(&self, app: App<G>) -> FleetApp<G> {
        FleetApp { fleet: self.clone(), app }
    }

    /// A worker for this queue, with no graph yet.
    pub fn worker(&self) -> Worker {
        Worker::new(self.clone())
    }
}

impl fmt::Debug for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet").field("queue", &self.queue).finish_non_exhaustive()
    }
}

/// The connection is driven by the runtime that this is called on.
async fn connect(
    (connection, options): &(ConnectionOptions, ClientOptions),
) -> Result<Client, Error> {
    let target = &connection.target;
    let port = target.port_or_known_default().unwrap_or_default();
    let place = format!("{}:{port}", target.host_str().unwrap_or_default());
    Client::connect(connection.clone(), options.clone())
        .await
        .map_err(|why| failed(format_args!("cannot reach Temporal at {place}"), why))
}

fn misconfigured(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("the settings for Temporal are wrong: {why}"))
}

/// The SDK's error becomes text, which keeps its types out of our API.
fn failed(what: impl fmt::Display, why: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::new(ErrorKind::Fleet, format!("{what}: {}", Error::new(ErrorKind::Fleet, why)))
}
