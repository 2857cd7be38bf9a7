//! Runs mock rollouts on any number of workers, with Temporal and Postgres.
//!
//! Start a few workers and a rollout, then kill the worker that has it: another goes on from the
//! last committed step.

mod rollout;

use agentflow::{
    Snapshot,
    checkpoint::Postgres,
    prelude::*,
    temporal::{Fleet, FleetApp, FleetRun, FleetThread},
};
use clap::{ArgAction, Parser, Subcommand, builder::BoolishValueParser};
use rollout::{Deployer, Operator, Plan, Rollout};
use std::{process::ExitCode, time::Duration};

/// Runs mock rollouts on any number of workers.
#[derive(Parser)]
#[command(name = "fleet")]
struct Arguments {
    /// The URL of the database.
    #[arg(long, value_name = "URL")]
    postgres: String,
    /// Temporal's address [default: from TEMPORAL_ADDRESS and its kin, or localhost:7233]
    #[arg(long, value_name = "HOST:PORT")]
    temporal: Option<String>,
    /// After this many seconds of silence, a worker loses its threads.
    #[arg(long, default_value_t = 10, value_name = "SECONDS")]
    takeover: u64,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs threads until SIGTERM or Ctrl-C.
    Worker {
        /// The name to record with each upgrade.
        #[arg(long, default_value = "worker")]
        name: String,
        /// How many threads to run at once.
        #[arg(long, default_value_t = 100)]
        slots: usize,
    },
    /// Starts a rollout.
    Start {
        thread: String,
        #[command(flatten)]
        plan: Plan,
        /// Makes this command safe to repeat.
        #[arg(long)]
        request_id: Option<String>,
        /// Wait until it is done, paused or failed.
        #[arg(long)]
        wait: bool,
    },
    /// Answers a rollout's open question.
    Answer {
        thread: String,
        /// `yes` or `no`.
        #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
        approved: bool,
        /// Wait until it is done, paused or failed.
        #[arg(long)]
        wait: bool,
    },
    /// Stops a rollout for good.
    Cancel { thread: String },
    /// Shows one rollout, or lists them all.
    Status { thread: Option<String> },
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Arguments::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fleet: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(Arguments { postgres, temporal, takeover, command }: Arguments) -> Result<()> {
    let takeover = Duration::from_secs(takeover);
    let postgres = Postgres::connect(&postgres).await?.with_lease(takeover);
    let fleet = match temporal {
        Some(address) => Fleet::connect(&address).await?,
        None => Fleet::from_env().await?,
    };
    let fleet = fleet.with_takeover(takeover);
    let app = |name| Deployer::new(Operator { name }).checkpointer(postgres.clone());
    let client = fleet.app(app("client".to_owned()));

    match command {
        Command::Worker { name, slots } => {
            let shutdown = shutdown_signal()?;
            println!("{name} is ready");
            Ok(fleet.worker().register(app(name)).slots(slots).run_until(shutdown).await?)
        }
        Command::Start { thread, plan, request_id, wait } => {
            let thread = client.thread(thread);
            let mut run = thread.run(Rollout::update().plan(plan).rollouts(1));
            if let Some(id) = request_id {
                run = run.request_id(id);
            }
            launch(&thread, run, wait).await
        }
        Command::Answer { thread, approved, wait } => {
            let thread = client.thread(thread);
            let questions = snapshot(&thread).await?.questions;
            let question = questions.first().ok_or("the rollout has no open question")?;
            launch(&thread, thread.answer(&question.id, approved), wait).await
        }
        Command::Cancel { thread } => {
            let thread = client.thread(thread);
            thread.cancel().await?;
            show(&thread).await
        }
        Command::Status { thread: Some(thread) } => show(&client.thread(thread)).await,
        Command::Status { thread: None } => list(&client).await,
    }
}

async fn launch(thread: &FleetThread<Deployer>, run: FleetRun<Deployer>, wait: bool) -> Result<()> {
    if wait {
        run.await?;
    } else {
        run.submit().await?;
    }
    show(thread).await
}

async fn snapshot(thread: &FleetThread<Deployer>) -> Result<Snapshot<Rollout>> {
    Ok(thread.snapshot().await?.ok_or_else(|| format!("there is no rollout {:?}", thread.id()))?)
}

async fn show(thread: &FleetThread<Deployer>) -> Result<()> {
    let Snapshot { state, status, questions, wake_at, error, .. } = snapshot(thread).await?;
    let (id, done, hosts) = (thread.id(), state.upgraded.len(), state.plan.hosts);
    println!("{id}: {status:?}, {done} of {hosts} hosts upgraded");
    for question in questions {
        println!("  asks: {}", question.payload.decode::<String>()?);
    }
    if let Some(left) = wake_at.map(|time| time.duration_since(std::time::SystemTime::now())) {
        println!("  wakes in {} s", left.unwrap_or_default().as_secs());
    }
    if let Some(error) = error {
        println!("  {error}");
    }
    Ok(())
}

async fn list(client: &FleetApp<Deployer>) -> Result<()> {
    let mut page = client.threads().await?;
    while let Some(last) = page.last() {
        page.iter().for_each(|thread| println!("{}: {:?}", thread.id, thread.summary.status));
        page = client.threads().after(&last.id).await?;
    }
    Ok(())
}

#[cfg(unix)]
fn shutdown_signal() -> Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown_signal() -> Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}
