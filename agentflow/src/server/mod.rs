//! Serves graphs over HTTP, in the protocol of LangGraph's clients, with a page at `/inspector` to
//! watch and drive them.
//!
//! ```no_run
//! use agentflow::{checkpoint::Memory, prelude::*, server::Server, store::Store};
//!
//! #[derive(State, Clone, Default)]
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

mod catalog;
mod directory;
mod extract;
mod guard;
mod hosted;
mod inspector;
mod json;
mod limits;
mod listener;
mod meters;
mod refusal;
mod routes;
mod runs;
mod socket;
mod wire;

pub use limits::Limits;
pub use listener::Listener;

use crate::{App, State, checkpoint::Checkpointer, graph::DurableGraph, store::Store};
use axum::Router;
use catalog::Catalog;
use guard::Guard;
use hosted::Hosted;
use indexmap::IndexMap;
use meters::Meters;
use runs::{Runs, followers::Followers};
use std::{fmt, sync::Arc};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use wire::Timestamp;

type Auth = Box<dyn FnOnce(Router) -> Router + Send + Sync>;

/// Graphs to serve, and who may call them. [`bind`](Self::bind) it to a port, or
/// [`start`](Self::start) it and mount its router in your own app.
#[must_use = "nothing is served until `bind` or `start`"]
pub struct Server {
    checkpointer: Arc<dyn Checkpointer>,
    store: Store,
    graphs: IndexMap<String, Arc<dyn Hosted>>,
    guard: Guard,
    auth: Option<Auth>,
    limits: Limits,
    meters: Meters,
}

impl Server {
    /// A server whose threads are in `checkpointer`.
    ///
    /// `store` is the one that clients read and write. The server also keeps the metadata of
    /// threads and runs there, so it should last as long as the checkpointer does.
    pub fn new(checkpointer: impl Checkpointer, store: Store) -> Self {
        let (graphs, guard, auth, limits, meters) = Default::default();
        Self { checkpointer: Arc::new(checkpointer), store, graphs, guard, auth, limits, meters }
    }

    /// Serves `graph` under `name`, which clients give as the assistant's id.
    ///
    /// # Panics
    /// If the name is taken.
    pub fn graph<G>(mut self, name: impl Into<String>, graph: G) -> Self
    where
        G: DurableGraph<State: Clone + State<Update: Clone>>,
    {
        let name = name.into();
        assert!(!self.graphs.contains_key(&name), "two graphs have the name {name:?}");
        self.graphs.insert(name, Arc::new(App::new(graph, self.checkpointer.clone())));
        self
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
        let Self { checkpointer, store, graphs, guard, auth, limits, meters } = self;
        let hub = Arc::new(Hub {
            catalog: Catalog::new(checkpointer, &store),
            store,
            graphs,
            limits,
            meters,
            runs: Runs::default(),
            followers: Followers::default(),
            started_at: Timestamp::now(),
            shutdown: CancellationToken::new(),
            abort: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        meters::describe();
        let waking = runs::keep_waking(hub.clone());
        hub.tasks.spawn(hub.shutdown.clone().run_until_cancelled_owned(waking));
        Service { router: routes::router(&hub, guard, auth), hub }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("graphs", &self.graphs.keys()).finish_non_exhaustive()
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
        let Hub { shutdown, abort, tasks, limits, .. } = &*self.hub;
        shutdown.cancel();
        tasks.close();
        _ = tokio::time::timeout(limits.shutdown_time, tasks.wait()).await;
        abort.cancel();
        tasks.wait().await;
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").finish_non_exhaustive()
    }
}

/// What all routes and runs share.
struct Hub {
    graphs: IndexMap<String, Arc<dyn Hosted>>,
    catalog: Catalog,
    store: Store,
    limits: Limits,
    meters: Meters,
    runs: Runs,
    followers: Followers,
    started_at: Timestamp,
    /// Asks runs to stop at their next barrier.
    shutdown: CancellationToken,
    /// Drops the runs that have not.
    abort: CancellationToken,
    tasks: TaskTracker,
}
