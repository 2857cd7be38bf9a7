//! Answers questions about the current folder, with read-only tools that cannot leave it.

#[path = "support/folder.rs"]
mod folder;
#[path = "support/model.rs"]
mod model;
#[path = "support/show.rs"]
mod show;

use agentflow::{
    agent::{Agent, Conversation, Finish, ToolLoop},
    checkpoint::{Memory, Sqlite},
    prelude::*,
};
use clap::Parser;
use std::{env, fs, path::PathBuf, process::ExitCode};

const INSTRUCTIONS: &str = "You answer questions about the files in a folder. Look at them with \
    your tools before you answer, and name the files that you relied on.";

/// Answers questions about the current folder. The model may read any text file in it.
#[derive(Parser)]
#[command(name = "agent")]
struct Arguments {
    #[command(flatten)]
    model: model::ModelOptions,
    /// Keep the conversation under this id, and continue it if there is one.
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// The SQLite file for threads [default: in the user's data folder]
    #[arg(long, value_name = "FILE", requires = "thread")]
    db: Option<PathBuf>,
    /// The question. Leave it out to finish the thread's last one, after a crash or a failure.
    #[arg(required_unless_present = "thread")]
    question: Option<String>,
}

#[tokio::main]
async fn main() -> ExitCode {
    model::exit_code(run(Arguments::parse()).await)
}

async fn run(Arguments { model, thread, db, question }: Arguments) -> Result<()> {
    let agent = Agent::new(model.build()?)
        .instructions(INSTRUCTIONS)
        .tools(folder::tools(env::current_dir()?)?);
    let graph = ToolLoop::new(agent);
    let thread = match thread {
        Some(id) => graph.checkpointer(Sqlite::open(database(db)?).await?).thread(id),
        None => graph.checkpointer(Memory::new()).thread("agent"),
    };

    let is_unfinished = thread.snapshot().await?.is_some_and(|it| it.status != Status::Done);
    let run = match question {
        Some(question) => thread.run(Conversation::say(question)).superseding(),
        None if is_unfinished => thread.resume(),
        None => return Err("this thread has nothing to finish; ask a question".into()),
    };
    let conversation = show::show(run.stream(StreamMode::CUSTOM).await?).await?;
    match conversation.final_reply().map(|reply| reply.finish) {
        Some(Finish::Complete) => Ok(()),
        Some(finish) => Err(format!("the answer is not whole ({finish:?})").into()),
        None => Err(format!("there is no answer after {} turns", conversation.turns).into()),
    }
}

fn database(given: Option<PathBuf>) -> Result<PathBuf> {
    let default = || dirs::data_local_dir().map(|data| data.join("agentflow").join("agent.db"));
    let file = given.or_else(default).ok_or("name a file for threads with --db")?;
    file.parent().map(fs::create_dir_all).transpose()?;
    Ok(file)
}
