//! A runner in a process of its own, for tests to race, freeze and kill.
//!
//! `runner PLACE THREAD HOLD_AT [QUESTION | errands]` prints `ready` and waits for a line. It then
//! runs the counter, approves the question or does the errands, and prints `node COUNT` as each node
//! starts. The node that sees the count `HOLD_AT` waits for another line. The last line is `done`,
//! or `KIND: message`.

use agentflow::{Error, prelude::*};
use agentflow_tests::{
    errands::{self, Errand},
    place::Place,
    workloads::{Counter, Payment, Tally, Watcher},
};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [place, thread, hold_at, question @ ..] = &arguments[..] else {
        return Err("usage: runner PLACE THREAD HOLD_AT [QUESTION | errands]".into());
    };
    let hold_at: u64 = hold_at.parse()?;
    let storage = Place(place.clone()).try_open().await?;
    let mut input = BufReader::new(stdin()).lines();
    println!("ready");
    input.next_line().await?;

    let (watcher, mut nodes) = Watcher::channel();
    tokio::spawn(async move {
        while let Some(node) = nodes.recv().await {
            println!("node {}", node.count);
            if node.count == hold_at {
                let _ = input.next_line().await;
            }
        }
    });
    let outcome: Result<Outcome<Tally>, Error> = match question.first() {
        Some(word) if word == "errands" => {
            errands::finish(&Errand::new(watcher).checkpointer(storage), thread).await
        }
        Some(question) => {
            Payment::new(watcher).checkpointer(storage).thread(thread).answer(question, true).await
        }
        None => {
            Counter::new(watcher).checkpointer(storage).thread(thread).run(Tally::update()).await
        }
    };
    match outcome {
        Ok(Outcome::Done(_)) => println!("done"),
        Ok(Outcome::Paused(_)) => println!("paused"),
        Err(error) => println!("{:?}: {error}", error.kind()),
    }
    Ok(())
}
