//! The HTTP server, through real sockets on loopback. `tests/clients` has the official clients.

mod commands;
mod fixture;
mod guard;
mod inspect;
mod messages;
mod metadata;
mod migration;
#[cfg(unix)]
mod processes;
mod races;
mod recovery;
mod refusals;
mod replicas;
mod runs;
mod state;
mod store;
mod streams;
mod threads;
mod unwritable;

use agentflow::{
    checkpoint::{Checkpointer, Memory},
    prelude::*,
    server::{Limits, Server},
    store::Store,
};
use agentflow_tests::{
    Probe,
    http::{Client, Response, Sent},
};
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};
use tokio::{sync::oneshot, task::JoinHandle};

#[derive(State, Clone, Default, Serialize, Deserialize)]
struct Job {
    topic: String,
    size: usize,
    #[reducer(append)]
    seen: Vec<String>,
}

type Cx = Ctx<Probe>;
type Sees = Update![Job: seen];

fn saw(what: impl ToString) -> Result<Sees> {
    Ok(Job::update().seen([what.to_string()]))
}

async fn first(_: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().run("first")?;
    cx.emit("hello").await;
    saw("first")
}

/// Waits for the mark `go` while the switch `hold` is on.
async fn middle(_: &Job, cx: &Cx) -> Result<Sees> {
    let holds = cx.deps().is_on("hold");
    cx.deps().run("middle")?;
    if holds {
        cx.deps().after("go").await;
    }
    saw("middle")
}

async fn last(_: &Job, cx: &Cx) -> Result<Sees> {
    cx.deps().run("last")?;
    saw("last")
}

async fn ask(_: &Job, what: &str, cx: &Cx) -> Result<Sees> {
    let answer: bool = cx.interrupt("sure", what).await?;
    saw(format!("{what} {answer}"))
}

async fn nap(_: &Job, cx: &Cx) -> Result<Sees> {
    cx.sleep_until("nap", SystemTime::now() + Duration::from_millis(200)).await?;
    saw("woke")
}

async fn listen(_: &Job, cx: &Cx) -> Result<Sees> {
    saw(cx.wait_for::<u32>("number").await?)
}

/// Emits `size` events of 64 KiB.
async fn flood(state: &Job, cx: &Cx) -> Result<Sees> {
    let text = "x".repeat(64 << 10);
    for _ in 0..state.size {
        cx.emit(&text).await;
    }
    saw("flood")
}

async fn nest(_: &Job, cx: &Cx) -> Result<Sees> {
    let inner = cx.subgraph("line\nbreak", Inner::new(cx.deps().clone()), Job::default()).await?;
    Ok(Job::update().seen(inner.seen))
}

graph! { Inner<Job, Probe> { START -> first -> END; } }

graph! {
    Jobs<Job, Probe> {
        START -> match &*state.topic {
            "ask" => ask("a".to_owned()),
            "ask twice" => [ask("a".to_owned()), ask("b".to_owned())],
            "nap" => nap,
            "listen" => listen,
            "flood" => flood,
            "nest" => nest,
            _ => first,
        };
        first -> middle -> last -> END;
        ask(String) -> END;
        nap -> last;
        listen -> last;
        flood -> last;
        #[subgraph(Inner)]
        nest -> END;
    }
}

/// What outlasts a server: its storage, and the probe of its nodes.
#[derive(Clone)]
struct Site {
    probe: Probe,
    checkpointer: Arc<dyn Checkpointer>,
    store: Store,
}

fn limits() -> Limits {
    Limits { wake_every: Duration::from_millis(5), ..Limits::default() }
}

impl Site {
    fn new() -> Self {
        Self {
            probe: Probe::default(),
            checkpointer: Arc::new(Memory::new()),
            store: Store::memory(),
        }
    }

    fn server(&self) -> Server {
        let server = Server::new(self.checkpointer.clone(), self.store.clone());
        server.graph("jobs", Jobs::new(self.probe.clone())).limits(limits())
    }

    fn thread(&self, id: &str) -> agentflow::Thread<Jobs> {
        Jobs::new(self.probe.clone()).checkpointer(self.checkpointer.clone()).thread(id)
    }
}

struct Served {
    client: Client,
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl std::ops::Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

async fn serve(server: Server) -> Served {
    let listener = server.bind(0).await.unwrap();
    let (stop, stopped) = oneshot::channel();
    let client = Client::new(listener.address());
    Served { client, stop, task: tokio::spawn(listener.serve_until(stopped)) }
}

async fn fresh() -> (Probe, Served) {
    let site = Site::new();
    (site.probe.clone(), serve(site.server()).await)
}

/// A request for a run of `jobs`, with these further fields.
fn run(fields: Value) -> Value {
    let mut request = json!({"assistant_id": "jobs", "if_not_exists": "create"});
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    request
}

fn on(topic: &str) -> Value {
    run(json!({"input": {"topic": topic}}))
}

fn path_of(run: &Value) -> String {
    format!(
        "/threads/{}/runs/{}",
        run["thread_id"].as_str().unwrap(),
        run["run_id"].as_str().unwrap()
    )
}

/// Starts a run on the thread `t`, and gives its path once `middle` holds it up.
async fn held(probe: &Probe, server: &Client, request: Value) -> String {
    probe.switch(&["hold"]);
    let run = server.post("/threads/t/runs", request).await;
    probe.after("middle").await;
    probe.switch(&[]);
    path_of(&run)
}

fn names(events: &[Sent]) -> Vec<&str> {
    events.iter().map(|sent| &*sent.event).collect()
}

/// The field `name` of each item of a list.
fn each(list: &Value, name: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

/// Asks until the JSON at `path` has this `status`.
async fn until(server: &Client, path: &str, status: &str) -> Value {
    let polling = async {
        loop {
            let json = server.get(path).await;
            if json["status"] == status {
                return json;
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.expect("the status never came")
}

/// For what happens in other processes or by the clock.
async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), polling).await.expect("it never came to that");
}
