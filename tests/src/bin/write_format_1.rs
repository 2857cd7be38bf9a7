//! Writes `fixtures/format-1`. It makes sense only with a library that writes format 1.
//!
//! - `fixtures FOLDER` writes them all.
//! - `write PLACE [THREAD]` and `signal PLACE [THREAD]` each try one call, and fail if it does.
//! - `hold PLACE` connects, prints `open`, and tries each `write` or `signal` that it reads.

use agentflow::{
    Pause,
    agent::{Conversation, Reply, ToolCall, Usage},
    checkpoint::{Checkpointer, Postgres, Sqlite},
    prelude::*,
    store::Store,
    testing::ScriptedModel,
};
use agentflow_tests::{Probe, format_1::*, http::Client, place::Place, servers::Server};
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, ExitCode, Stdio},
    sync::Arc,
    time::Duration,
};

const CENTURY: u64 = 100 * 365 * 86_400;

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let result = match arguments[..] {
        ["fixtures", folder] => write_all(Path::new(folder)).await,
        ["fill", place, folder] => fill(&Place(place.to_owned()), Path::new(folder)).await,
        [call @ ("write" | "signal"), place] => try_once(call, place, "newcomer").await,
        [call @ ("write" | "signal"), place, thread] => try_once(call, place, thread).await,
        ["hold", place] => hold(place).await,
        _ => {
            eprintln!("usage: fixtures FOLDER | write|signal PLACE [THREAD] | hold PLACE");
            return ExitCode::from(2);
        }
    };
    result.map_or_else(|error| report(&error), |()| ExitCode::SUCCESS)
}

fn report(error: &NodeError) -> ExitCode {
    println!("refused: {error}");
    ExitCode::FAILURE
}

async fn open(place: &str) -> Result<App<Jobs>> {
    let storage = Place(place.to_owned()).try_open().await;
    let storage = storage.map_err(|error| format!("at opening: {error}"))?;
    Ok(Jobs::new(Probe::default()).checkpointer(storage))
}

async fn try_call(app: &App<Jobs>, call: &str, thread: &str) -> Result<()> {
    match call {
        "write" => drop(app.thread(thread).run(job(Plan::Work)).await?),
        "signal" => app.thread(thread).signal("number", 1).await?,
        _ => return Err(format!("no call is named {call:?}").into()),
    }
    println!("ok");
    Ok(())
}

async fn try_once(call: &str, place: &str, thread: &str) -> Result<()> {
    try_call(&open(place).await?, call, thread).await
}

async fn hold(place: &str) -> Result<()> {
    let app = open(place).await?;
    println!("open");
    for line in std::io::stdin().lines() {
        let line = line?;
        let (call, thread) = line.split_once(' ').unwrap_or((&line, "newcomer"));
        if let Err(error) = try_call(&app, call, thread).await {
            report(&error);
        }
    }
    Ok(())
}

async fn write_all(root: &Path) -> Result<()> {
    let [sqlite, files, postgres, redis] =
        ["sqlite", "files", "postgres", "redis"].map(|name| root.join(name));
    fill_and_kill(&Place::sqlite(&sqlite), &sqlite).await?;
    fill_and_kill(&Place::files(&files), &files).await?;

    let server = Server::postgres();
    fill_and_kill(&server.place(), &postgres).await?;
    let dump = Command::new("pg_dump").args(["-Ox", "-d", &server.place().0]).output()?;
    assert!(dump.status.success());
    let dump = String::from_utf8(dump.stdout)?;
    // Older clients do not know `\restrict`.
    let lines = dump.lines().filter(|it| !(it.starts_with('\\') && it.contains("restrict ")));
    let lines: Vec<&str> = ["\\set ON_ERROR_STOP on"].into_iter().chain(lines).collect();
    fs::write(postgres.join("dump.sql"), lines.join("\n"))?;

    let server = Server::redis();
    fill_and_kill(&server.place(), &redis).await?;
    Ok(fs::write(redis.join("commands.txt"), redis_commands(&server.place().0)?)?)
}

/// The commands that make every key again, quoted as `redis-cli` reads them.
fn redis_commands(url: &str) -> Result<String> {
    let ask = |command: String| -> Result<Vec<String>> {
        let mut client = Command::new("redis-cli");
        client.args(["--no-raw", "--no-auth-warning", "-u", url]);
        let mut client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        writeln!(client.stdin.take().unwrap(), "{command}")?;
        let reply = String::from_utf8(client.wait_with_output()?.stdout)?;
        Ok(reply.lines().map(|it| it[it.find('"').unwrap_or(0)..].to_owned()).collect())
    };
    let (mut keys, mut commands) = (ask("KEYS *".to_owned())?, String::new());
    keys.sort();
    for key in keys {
        let (command, values) = match &*ask(format!("TYPE {key}"))?[0] {
            "string" => ("SET", ask(format!("GET {key}"))?),
            "list" => ("RPUSH", ask(format!("LRANGE {key} 0 -1"))?),
            "hash" => ("HSET", ask(format!("HGETALL {key}"))?),
            "zset" => {
                let pairs = ask(format!("ZRANGE {key} 0 -1 WITHSCORES"))?;
                ("ZADD", pairs.chunks(2).map(|it| format!("{} {}", it[1], it[0])).collect())
            }
            other => panic!("{key} is a {other}"),
        };
        commands += &format!("{command} {key} {}\n", values.join(" "));
    }
    Ok(commands)
}

async fn fill_and_kill(place: &Place, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let mut command = Command::new(std::env::current_exe()?);
    let mut child = command.args(["fill", &place.0]).arg(folder).stdout(Stdio::piped()).spawn()?;
    let said = BufReader::new(child.stdout.take().unwrap()).lines().next();
    child.kill()?;
    child.wait()?;
    assert_eq!(said.transpose()?.as_deref(), Some("ready"));
    if folder.join("runs.db").exists() {
        // Moves what the write-ahead log holds into the file.
        Sqlite::open(folder.join("runs.db")).await?.close().await?;
        fs::remove_dir_all(folder.join("runs.db-runners"))?;
    }
    Ok(())
}

/// Writes everything, and then waits in the middle of two runs to be killed.
async fn fill(place: &Place, folder: &Path) -> Result<()> {
    let storage = place.open().await;
    let store = match place.0.starts_with("postgres") {
        true => Store::postgres(&Postgres::connect(&place.0).await?).await?,
        false => Store::sqlite(&Sqlite::open(folder.join("runs.db")).await?).await?,
    };
    let ids = write_threads(&storage, place.0.starts_with("files")).await?;
    let served = write_served(&storage, &store).await?;
    write_items(&store).await?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
    fs::write(folder.join("threads.txt"), describe_threads(&storage, &ids).await)?;
    fs::write(folder.join("store.txt"), describe_store(&store).await)?;
    fs::write(folder.join("served.json"), served)?;
    println!("ready");
    std::future::pending().await
}

fn job(plan: Plan) -> <Job as agentflow::State>::Update {
    Job::update().plan(plan)
}

fn paused<S>(outcome: Outcome<S>) -> Pause {
    outcome.paused().expect("the run is done")
}

async fn write_threads(storage: &Arc<dyn Checkpointer>, with_parts: bool) -> Result<Vec<String>> {
    let probe = Probe::default();
    let app = Jobs::new(probe.clone()).checkpointer(storage.clone());
    let mut ids = Vec::new();
    let mut new = |id: &str| {
        ids.push(id.to_owned());
        app.thread(id)
    };

    for (id, runs) in [("done", 2), ("long", 12)].into_iter().take(1 + usize::from(with_parts)) {
        let thread = new(id);
        thread.run(job(Plan::Work)).await?;
        for _ in 0..runs {
            thread.run(job(Plan::Work).note(long_note())).await?;
        }
        thread.run(job(Plan::Work)).await?;
    }
    new("submitted").run(job(Plan::Work)).submit().await?;
    paused(new("question").run(job(Plan::Ask)).await?);
    paused(new(&format!("odd/../ id:%{}", "é".repeat(70))).run(job(Plan::Ask)).await?);

    let thread = new("questions");
    let asked = paused(thread.run(job(Plan::Several)).await?).questions;
    paused(thread.answer(&asked[0].id, true).await?);
    paused(thread.answer(&asked[2].id, 50).await?);

    let thread = new("edited");
    let asked = paused(thread.run(job(Plan::Several)).await?).questions;
    paused(thread.answer(&asked[2].id, 50).await?);
    thread.update(Job::update().note("by hand").seen(["edit".to_owned()])).await?;

    let thread = new("wrong-answer");
    let asked = paused(thread.run(job(Plan::Ask)).await?).questions;
    thread.answer(&asked[0].id, "yes").await.unwrap_err();

    paused(new("timer-ahead").run(job(Plan::Sleep(2 * CENTURY))).await?);
    paused(new("timer-past").run(job(Plan::Sleep(2))).await?);
    paused(new("signal-awaited").run(job(Plan::Listen)).await?);
    let thread = new("signal-stray");
    paused(thread.run(job(Plan::Listen)).await?);
    thread.signal("other", "stray").await?;
    let thread = new("signal-come");
    paused(thread.run(job(Plan::Listen)).await?);
    thread.signal("number", 1).await?;
    thread.signal_once("second", "number", 2).await?;
    new("signal-early").signal("number", 3).await?;

    paused(new("breakpoint").run(job(Plan::Work)).pause_before([JobsNode::Last]).await?);
    let thread = new("subgraph");
    let asked = paused(thread.run(job(Plan::Nest)).await?).questions;
    paused(thread.answer(&asked[0].id, 50).await?);
    paused(new("stopped").run(job(Plan::Work)).stop_on(async {}).await?);

    let thread = new("failed");
    thread.signal("number", 4).await?;
    // The failure comes at a second pass, when the sibling has surely finished.
    let failing = new("failed-later");
    paused(failing.run(job(Plan::Risk)).await?);
    failing.signal("number", 4).await?;
    probe.switch(&["fail heard"]);
    thread.run(job(Plan::Risk)).await.unwrap_err();
    failing.resume().await.unwrap_err();
    probe.switch(&[]);

    let thread = new("abandoned");
    paused(thread.run(job(Plan::Ask)).await?);
    thread.abandon().await?;
    let thread = new("skipped");
    paused(thread.run(job(Plan::Ask)).await?);
    thread.update_as(JobsNode::Ask, Job::update().seen(["skipped".to_owned()])).await?;
    app.thread("done").fork(5, new("forked").id()).await?;
    let thread = new("rewound");
    thread.run(job(Plan::Work)).await?;
    thread.rewind(1).await?;
    let thread = new("pruned");
    thread.run(job(Plan::Work)).request_id("before pruning").await?;
    paused(thread.run(job(Plan::Ask)).await?);
    thread.prune(2).await?;
    let thread = new("deleted");
    thread.signal("other", 0).await?;
    thread.run(job(Plan::Work)).await?;
    thread.delete().await?;

    let thread = new("requests");
    thread.signal_once("signal", "number", 5).await?;
    thread.run(job(Plan::Listen)).request_id("first input").await?;
    let asked = paused(thread.run(job(Plan::Ask)).request_id("second input").await?).questions;
    thread.answer(&asked[0].id, true).request_id("answer").await?;

    let gallery = Gallery::new(probe.clone()).checkpointer(storage.clone());
    paused(gallery.thread(new("shapes").id()).run(Shapes::update()).await?);
    let calls = ["look", "refund"].map(|name| ToolCall::new(name, r#"{"number":7}"#));
    let reply = calls.into_iter().fold(Reply::new("On it."), Reply::with_call);
    let model = ScriptedModel::new().say("Hello.").then(reply.with_usage(Usage::new(7, 2)));
    let agent = clerk(model, &probe).checkpointer(storage.clone()).thread(new("agent").id());
    agent.run(Conversation::say("Hi.")).await?;
    paused(agent.run(Conversation::say("Refund order 7.")).await?);

    let holding = Probe::default();
    holding.switch(&["hold"]);
    let killed = Jobs::new(holding.clone()).checkpointer(storage.clone());
    tokio::spawn(killed.thread(new("killed").id()).run(job(Plan::Work)).into_future());
    holding.after("work").await;
    Ok(ids)
}

async fn write_items(store: &Store) -> Result<()> {
    let users = store.namespace(["users"]);
    users.put("count", &2).await?;
    users.nested(["ada"]).put("tone", "formal").await?;
    users.nested(["ada"]).put("tone", "brief").await?;
    users.nested(["ada", "notes", "2024"]).put("tides", &json!({"high": [6, 18.5]})).await?;
    users.nested(["", "a.b/c%\0"]).put("ключ", &json!(null)).await?;
    users.nested(["bob"]).expiring(Duration::from_secs(CENTURY)).put("pass", "valid").await?;
    users.nested(["bob"]).expiring(Duration::from_secs(2)).put("code", "expired").await?;
    store.namespace(["cache"]).cached(&("tides", Some(7)), async { Ok(42) }).await?;
    Ok(())
}

/// Gives the server's reply to each `GET` that shows these threads.
async fn write_served(storage: &Arc<dyn Checkpointer>, store: &Store) -> Result<String> {
    let probe = Probe::default();
    let server = agentflow::server::Server::new(storage.clone(), store.clone());
    let listener = server.graph("desk", Desk::new(probe.clone())).bind(0).await?;
    let client = Client::new(listener.address());
    tokio::spawn(listener.serve_until(std::future::pending::<()>()));

    let names = ["empty", "success", "error", "question", "signal", "killed"];
    for name in names {
        let metadata = json!({"user": "ada", "case": name, "tags": ["a", {"depth": 2}]});
        let thread = json!({"thread_id": format!("served-{name}"), "metadata": metadata});
        client.post("/threads", thread).await;
    }
    let patch = json!({"metadata": {"user": "bob"}});
    client.send("PATCH", "/threads/served-success", patch).await.ok().await;
    let item = json!({"namespace": ["clients", "ada"], "key": "tone", "value": {"brief": true}});
    client.send("PUT", "/store/items", item).await.ok().await;

    let run = async |path: &str, turn: u32, mut request: Value| {
        request["assistant_id"] = json!("desk");
        request["metadata"] = json!({"turn": turn});
        client.post(&format!("/threads/served-{path}"), request).await
    };
    run("success/runs/wait", 1, json!({"input": {"plan": "Ask"}})).await;
    run("success/runs/wait", 2, json!({"command": {"resume": true}})).await;
    run("success/runs/wait", 3, json!({"input": {"plan": "Work"}})).await;
    run("question/runs/wait", 1, json!({"input": {"plan": "Ask"}})).await;
    let listening = json!({"input": {"plan": "Listen"}, "interrupt_before": ["last"]});
    run("signal/runs/wait", 1, listening).await;
    probe.switch(&["fail work"]);
    run("error/runs/wait", 1, json!({"input": {}})).await;
    probe.switch(&["hold"]);
    let before = probe.count("work");
    run("killed/runs", 1, json!({"input": {}, "interrupt_before": ["last"]})).await;
    while probe.count("work") == before {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    let mut replies = Vec::new();
    for name in names {
        for route in ["", "/runs", "/state"] {
            let path = format!("/threads/served-{name}{route}");
            replies.push(format!("{path:?}: {}", client.get(&path).await));
        }
    }
    Ok(format!("{{\n{}\n}}\n", replies.join(",\n")))
}
