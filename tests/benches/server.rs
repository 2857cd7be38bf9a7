//! A bounded load test of the server on SQLite, over loopback. It fails if a target is missed.
//!
//! The server is a second process, so that its memory is measured alone. That takes Linux.

use agentflow::{checkpoint::Sqlite, prelude::*, server::Server, store::Store};
use agentflow_tests::http::Client;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};
use tokio::sync::Barrier;

const RUNS: usize = 1000;
const STEPS: u64 = 20;
const TOKENS_PER_STEP: u64 = 10;
const MAX_MIB: f64 = 200.0;
const LONG_THREAD: u64 = 10_000;
const THREADS: usize = 100_000;
const MAX_WAIT: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(State, Clone, Default)]
struct Load {
    steps: u64,
    asks: bool,
    #[reducer(append)]
    lines: Vec<String>,
}

/// Holds each run until all have begun, which proves that they are concurrent.
async fn gather(_: &Load, cx: &Ctx<Barrier>) -> Result<LoadUpdate> {
    cx.deps().wait().await;
    Ok(Load::update())
}

async fn work(state: &Load, cx: &Ctx<Barrier>) -> Result<LoadUpdate> {
    let step = state.lines.len() as u64;
    for token in 0..TOKENS_PER_STEP {
        cx.emit(&(step * TOKENS_PER_STEP + token)).await;
    }
    Ok(Load::update().lines([format!("{step:>100}")]))
}

async fn ask(_: &Load, cx: &Ctx<Barrier>) -> Result<LoadUpdate> {
    Ok(Load::update().asks(cx.interrupt("again", "Again?").await?))
}

graph! {
    Loaded<Load, Barrier> {
        START -> if state.asks { ask } else if state.steps > 0 { gather } else { END };
        gather -> work;
        work -> if (state.lines.len() as u64) < state.steps { work } else { END };
        ask -> END;
    }
}

async fn serve(db: &str) -> Result<()> {
    let sqlite = Sqlite::open(db).await?;
    let store = Store::sqlite(&sqlite).await?;
    let server = Server::new(sqlite, store).graph("load", Loaded::new(Barrier::new(RUNS)));
    let listener = server.bind(0).await?;
    println!("{}", listener.address());
    listener.serve_until(tokio::time::sleep(PATIENCE)).await;
    Ok(())
}

struct Process(Child);

impl Process {
    fn start(db: &Path) -> Result<(Self, Client)> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut process = Self(command.arg("serve").arg(db).stdout(Stdio::piped()).spawn()?);
        let mut address = String::new();
        BufReader::new(process.0.stdout.take().ok_or("no output")?).read_line(&mut address)?;
        Ok((process, Client::new(address.trim().parse()?)))
    }

    fn peak_mib(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Streams one run, checks that nothing is missing or out of order, and counts its events.
async fn stream_one(client: Client) -> u64 {
    let thread = client.post("/threads", json!({})).await["thread_id"].take();
    let path = format!("/threads/{}/runs/stream", thread.as_str().unwrap());
    let modes = ["values", "updates", "custom"];
    let request = json!({"assistant_id": "load", "input": {"steps": STEPS}, "stream_mode": modes});
    let mut response = client.send("POST", &path, request).await;
    let (mut tokens, mut updates, mut values, mut last) = (0, 0, 0, Value::Null);
    while let Some(sent) = response.event().await {
        match &*sent.event {
            "metadata" => {}
            "custom" if sent.data == tokens => tokens += 1,
            "updates" => updates += 1,
            "values" => (values, last) = (values + 1, sent.data),
            _ => panic!("unexpected: {sent:?}"),
        }
    }
    assert_eq!((tokens, updates, values), (STEPS * TOKENS_PER_STEP, STEPS + 1, STEPS + 2));
    assert_eq!(last["lines"].as_array().unwrap().len() as u64, STEPS);
    tokens + updates + values
}

async fn concurrent_runs(db: &Path) -> Result<()> {
    let (process, client) = Process::start(db)?;
    let began = Instant::now();
    let runs: tokio::task::JoinSet<_> = (0..RUNS).map(|_| stream_one(client.clone())).collect();
    let events: u64 = runs.join_all().await.into_iter().sum();
    let (took, mib) = (began.elapsed(), process.peak_mib()?);
    drop(process);

    let app = Loaded::new(Barrier::new(1)).checkpointer(Sqlite::open(db).await?);
    let done = app.threads().status(Status::Done).limit(2 * RUNS).await?;
    for listing in &done {
        let snapshot = app.thread(&listing.id).snapshot().await?.ok_or("a thread is lost")?;
        assert_eq!(snapshot.state.lines.len() as u64, STEPS);
    }
    println!("{RUNS} concurrent streaming runs of {STEPS} steps: {took:.2?}, {events} events");
    println!("  stored whole: {}; the server's peak memory: {mib:.0} MiB", done.len());
    assert!(done.len() == RUNS && mib < MAX_MIB);
    Ok(())
}

/// One long thread, and many short ones of which every hundredth asks a question.
async fn seed(db: &Path) -> Result<()> {
    let app = Loaded::new(Barrier::new(1)).checkpointer(Sqlite::open(db).await?);
    app.thread("long").run(Load::update().steps(LONG_THREAD)).step_limit(2 * LONG_THREAD).await?;
    let runs = stream::iter(0..THREADS).map(|number| {
        app.thread(format!("{number:06}")).run(Load::update().asks(number % 100 == 0)).into_future()
    });
    Ok(runs.buffer_unordered(500).try_for_each(async |_| Ok(())).await?)
}

async fn large_reads(db: &Path) -> Result<()> {
    seed(db).await?;
    let (_process, client) = Process::start(db)?;
    for (what, path, list, length) in [
        ("the long thread's state", "/long", "/snapshot/state/lines", LONG_THREAD),
        ("its state halfway", "/long?step=5001", "/snapshot/state/lines", 5000),
        ("its newest 100 steps", "/long/timeline", "/steps", 100),
        ("1,000 steps from halfway", "/long/timeline?from=5000&limit=1000", "/steps", 1000),
        ("the first 100 threads", "", "/threads", 100),
        ("1,000 threads near the end", "?after=098000&limit=1000", "/threads", 1000),
        ("100 paused threads with questions", "?status=paused&questions=true", "/threads", 100),
        ("the failed threads, which are none", "?status=failed", "/threads", 0),
    ] {
        let began = Instant::now();
        let json = client.get(&format!("/agentflow/threads{path}")).await;
        let took = began.elapsed();
        println!("{what}: {took:.1?}");
        assert_eq!(json.pointer(list).and_then(Value::as_array).unwrap().len() as u64, length);
        assert!(took < MAX_WAIT);
    }
    let began = Instant::now();
    let newest = client.post("/threads/search", json!({})).await;
    println!("LangGraph's search for the newest of {THREADS} threads: {:.1?}", began.elapsed());
    assert_eq!(newest.as_array().unwrap().len(), 10);
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    if let [_, command, db] = &std::env::args().collect::<Vec<_>>()[..]
        && command == "serve"
    {
        return serve(db).await;
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let both = async {
        concurrent_runs(&folder.path().join("runs.db")).await?;
        large_reads(&folder.path().join("reads.db")).await
    };
    tokio::time::timeout(PATIENCE, both).await?
}
