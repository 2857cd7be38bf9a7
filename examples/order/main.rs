//! An order with a payment, a fallback for it, and an approval that expires.
//!
//! Each command is a process of its own: between them, a waiting order is only rows in a file.

mod flow;
mod gateway;

use agentflow::{App, checkpoint::Sqlite, prelude::*, store::Store};
use clap::{Parser, Subcommand};
use flow::{Checkout, Gateways, Order};
use gateway::Gateway;
use std::{
    path::PathBuf,
    process::ExitCode,
    time::{Duration, SystemTime},
};

/// Takes orders, with pretend payments. One of over 10,000 cents needs approval.
#[derive(Parser)]
#[command(name = "order")]
struct Arguments {
    /// The SQLite file for orders and payments.
    #[arg(long, global = true, value_name = "FILE", default_value = "orders.db")]
    db: PathBuf,
    /// Pretend that this payment gateway is down.
    #[arg(long, global = true, value_parser = ["primary", "backup"])]
    down: Vec<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Place an order.
    Place {
        id: String,
        cents: u64,
        /// How long it may wait for approval.
        #[arg(long, value_name = "SECONDS", default_value_t = 86_400)]
        approve_within: u32,
    },
    /// Approve an order that waits.
    Approve { id: String },
    /// Reject an order that waits.
    Reject { id: String },
    /// Go on with an order after a crash.
    Resume { id: String },
    /// Cancel the orders whose time for approval is up.
    Expire,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()).await else { return ExitCode::SUCCESS };
    eprintln!("order: {error}");
    ExitCode::FAILURE
}

async fn run(Arguments { db, down, command }: Arguments) -> Result<()> {
    let checkpoints = Sqlite::open(db).await?;
    let books = Store::sqlite(&checkpoints).await?.namespace(["payments"]);
    let [primary, backup] = ["primary", "backup"].map(|name| Gateway {
        name,
        down: down.iter().any(|it| it == name),
        books: books.clone(),
    });
    let app = Checkout::new(Gateways { primary, backup }).checkpointer(checkpoints);

    match command {
        Command::Place { id, cents, approve_within } => {
            let thread = app.thread(&id);
            if thread.snapshot().await?.is_some() {
                return Err(format!("{id} has been placed already").into());
            }
            let within = Duration::from_secs(approve_within.into());
            report(&id, thread.run(Order::update().cents(cents).approve_within(within)).await?);
        }
        Command::Approve { id } => answer(&app, &id, true).await?,
        Command::Reject { id } => answer(&app, &id, false).await?,
        Command::Resume { id } => report(&id, app.thread(&id).resume().await?),
        Command::Expire => {
            for id in app.due(SystemTime::now()).await? {
                report(&id, app.thread(&id).resume().await?);
            }
        }
    }
    Ok(())
}

async fn answer(app: &App<Checkout>, id: &str, approved: bool) -> Result<()> {
    let thread = app.thread(id);
    let question = thread.snapshot().await?.and_then(|mut order| order.questions.pop());
    let question = question.ok_or_else(|| format!("{id} does not wait for approval"))?;
    report(id, thread.answer(&question.id, approved).await?);
    Ok(())
}

fn report(id: &str, outcome: Outcome<Order>) {
    match outcome {
        Outcome::Done(order) => println!("{id} is {}", order.closed_as),
        Outcome::Paused(_) => println!("{id} waits for approval"),
    }
}
