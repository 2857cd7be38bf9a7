//! Answers a question from some files, by map-reduce, with a quality gate and a token budget.

mod graph;
#[path = "../support/model.rs"]
mod model;
#[path = "../support/show.rs"]
#[expect(dead_code, reason = "drafts are not streamed, since most are thrown away")]
mod show;

use agentflow::{
    agent::patterns::Review,
    checkpoint::{Memory, Sqlite},
    prelude::*,
    store::Store,
};
use clap::Parser;
use graph::{Deps, Research, Researcher};
use show::printable;
use std::{io::stdin, path::PathBuf, process::ExitCode, time::Duration};

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// Answers a question from some text files. If no draft passes review, it asks you.
#[derive(Parser)]
#[command(name = "research")]
struct Arguments {
    #[command(flatten)]
    model: model::ModelOptions,
    /// How many drafts the model gets.
    #[arg(long, default_value_t = 3)]
    tries: u32,
    /// Ask sooner if another draft might take the total past this many tokens.
    #[arg(long, default_value_t = 200_000)]
    tokens: u64,
    /// Keep the notes on each file in this SQLite file for a week, and use those that are there.
    #[arg(long, value_name = "FILE")]
    cache: Option<PathBuf>,
    /// The question.
    question: String,
    /// The files, of up to 64 KiB each.
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    model::exit_code(run(Arguments::parse()).await)
}

async fn run(Arguments { model, tries, tokens, cache, question, files }: Arguments) -> Result<()> {
    let model = model.build()?;
    let store = match cache {
        Some(file) => Store::sqlite(&Sqlite::open(file).await?).await?,
        None => Store::memory(),
    };
    let notes = store.namespace(["notes", model.name()]).expiring(WEEK);
    let app = Researcher::new(Deps { model, notes, tries, tokens }).checkpointer(Memory::new());
    let thread = app.thread("research");

    let mut outcome = thread.run(Research::update().question(question).files(files)).await?;
    let research = loop {
        let question = match outcome {
            Outcome::Done(research) => break research,
            Outcome::Paused(mut pause) => pause.questions.remove(0),
        };
        eprintln!("{}", printable(&question.payload.decode::<String>()?));
        outcome = thread.answer(&question.id, ask()?).await?;
    };
    println!("{}", printable(&research.draft));
    eprintln!("[{} tokens]", research.budget.spent().total());
    Ok(())
}

fn ask() -> Result<Review> {
    eprintln!("Say what to change, or press Enter to take it as it is.");
    let line = stdin().lines().next().ok_or("no draft passed, and nobody answered")??;
    Ok(if line.trim().is_empty() { Review::pass() } else { Review::fail(line) })
}
