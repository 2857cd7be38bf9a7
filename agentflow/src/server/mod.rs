//! Serves graphs over HTTP, in the protocol of LangGraph's clients, with a page at `/inspector` to
//! watch and drive them.
//!
//! ```no_run
//! use agentflow::{checkpoint::Memory, prelude::*, server::Server, store::Store};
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
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! let server = Server::new(Memory::new(), Store::memory()).graph("greeter", Greeter::new());
//! server.bind(2024).await?.serve().await
//! # }
//! ```

mod extract;
mod guard;
mod inspector;
mod json;
mod limits;
mod listener;
mod meters;
mod migration;
mod refusal;
mod routes;
mod runs;
mod socket;
mod threads;
mod upkeep;
mod wire;

pub use limits::Limits;
pub use listener::Listener;

use crate::{
    checkpoint::Checkpointer,
    graph::DurableGraph,
    host::{Host, HostBuilder},
    store::Store,
};
use axum::Router;
use guard::Guard;
use json::Json;
use meters::Meters;
use migration::Migration;
use runs::Runs;
use std::{fmt, sync::Arc};
use tokio_util::sync::CancellationToken;
use upkeep::Hooks;
use wire::Timestamp;

type Auth = Box<dyn FnOnce(Router) -> Router + Send + Sync>;

/// Graphs to serve, and who may call them. [`bind`](Self::bind) it to a port, or
/// [`start`](Self::start) it and mount its router in your own app.
#[must_use = "nothing is served until `bind` or `start`"]
pub struct Server {
    checkpointer: Arc<dyn Checkpointer>,
    store: Store,
    host: HostBuilder<Json>,
    guard: Guard,
    auth: Option<Auth>,
    limits: Limits,
    meters: Meters,
}

impl Server {
    /// A server whose threads are in `checkpointer`. `store` is the one that clients read and write.
    pub fn new(checkpointer: impl Checkpointer, store: Store) -> Self {
        let checkpointer: Arc<dyn Checkpointer> = Arc::new(checkpointer);
        let (host, (guard, auth, limits, meters)) =
            (HostBuilder::new(checkpointer.clone()), Default::default());
        Self { checkpointer, store, host, guard, auth, limits, meters }
    }

    /// Serves `graph` under `name`, which clients give as the assistant's id.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn graph(self, name: impl Into<String>, graph: impl DurableGraph) -> Self {
        Self { host: self.host.graph(name, graph), ..self }
    }

    /// Demands this token, as `X-Api-Key` or as a bearer token, on every route but `/ok` and the
    /// inspector's files.
    ///
    /// # Panics
    /// If it is empty, or has anything but visible ASCII, which no header could match.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        let token = token.into();
        let is_visible = !token.is_empty() && token.bytes().all(|it| it.is_ascii_graphic());
        assert!(is_visible, "a token is one or more visible ASCII characters");
        self.guard.token = Some(token);
        self
    }

    /// Puts every route but `/ok` and the inspector's files behind your own authentication:
    /// `|routes| routes.layer(..)`.
    pub fn auth(mut self, layer: impl FnOnce(Router) -> Router + Send + Sync + 'static) -> Self {
        self.guard.has_own_auth = true;
        self.auth = Some(match self.auth.take() {
            Some(inner) => Box::new(|routes| layer(inner(routes))),
            None => Box::new(layer),
        });
        self
    }

    /// Also answers to this name in `Host`, on any port. A server without a token otherwise
    /// answers only to `localhost` and to loopback addresses.
    pub fn allow_host(mut self, name: impl Into<String>) -> Self {
        self.guard.hosts.push(name.into());
        self
    }

    /// Lets the pages of this origin, such as `http://localhost:5173`, call the server.
    pub fn allow_origin(mut self, origin: impl AsRef<str>) -> Self {
        self.guard.origins.push(origin.as_ref().trim_end_matches('/').to_owned());
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Serves what `render` gives at `/metrics`: the text of your recorder for the `metrics` crate.
    pub fn metrics(mut self, render: impl Fn() -> String + Send + Sync + 'static) -> Self {
        self.meters.render = Some(Box::new(render));
        self
    }

    /// Begins to take up the threads that were left running or are due, and makes the router.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn start(self) -> Service {
        let Self { checkpointer, store, host, guard, auth, limits, meters } = self;
        meters::describe();
        let runs = Arc::new(Runs::new(limits.clone()));
        let migration = Arc::new(Migration::new(checkpointer, &store, limits.temporary_time));
        let hooks = Hooks { runs: runs.clone(), migration: migration.clone() };
        let host =
            host.listener(hooks).max_calls(limits.runs).wake_every(limits.wake_every).start();
        let (started_at, closed) = (Timestamp::now(), CancellationToken::new());
        let hub =
            Arc::new(Hub { host, store, limits, meters, runs, migration, started_at, closed });
        tokio::spawn(upkeep::keep_up(hub.clone()));
        Service { router: routes::router(&hub, guard, auth), hub }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("host", &self.host).finish_non_exhaustive()
    }
}

/// A server that has started. It goes on until [`shutdown`](Self::shutdown), even if this is dropped.
#[derive(Clone)]
pub struct Service {
    hub: Arc<Hub>,
    router: Router,
}

impl Service {
    /// The routes, to serve or to `nest` in your own app.
    ///
    /// Serve them with `into_make_service_with_connect_info::<SocketAddr>()`. Without that a router
    /// cannot tell who calls, so one with no token or auth layer cannot refuse other machines.
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// Refuses new runs, and stops each run at its next barrier, or drops its step after
    /// [`Limits::shutdown_time`]. The next server on the same checkpointer goes on with them.
    pub async fn shutdown(&self) {
        self.hub.host.shutdown(self.hub.limits.shutdown_time).await;
        self.hub.closed.cancel();
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}

/// What all routes and runs share.
struct Hub {
    host: Host<Json>,
    store: Store,
    limits: Limits,
    meters: Meters,
    runs: Arc<Runs>,
    migration: Arc<Migration>,
    started_at: Timestamp,
    /// Ends the waits and the streams, once a shutdown has stopped every run.
    closed: CancellationToken,
}
