//! Long conversations with a model and a tool that take no time.

use agentflow::{
    agent::{
        Agent, Chunk, Chunks, Conversation, Finish, Model, Request, Tool, ToolCall, ToolLoop, Usage,
    },
    checkpoint::Checkpointer,
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// The bytes in each question, reply and result.
const TEXT: usize = 400;

/// How a conversation's turns fall into runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// One run, in which every reply calls a tool.
    OneRun,
    /// A run for each turn: a question and its answer.
    RunPerTurn,
}

/// What a conversation cost.
#[derive(Debug)]
pub struct Cost {
    /// The bytes of its messages' text.
    pub text: usize,
    /// The bytes of all its thread's records.
    pub stored: usize,
    /// The time for all its turns.
    pub took: Duration,
}

struct Chatter(Shape);

impl Model for Chatter {
    fn stream<'a>(&'a self, _: Request<'a>) -> Chunks<'a> {
        let tokens = (0..TEXT / 4).map(|_| Chunk::Text("and ".to_owned()));
        let call = (self.0 == Shape::OneRun).then(|| Chunk::Call(ToolCall::new("look", "{}")));
        let end = Chunk::End { usage: Usage::new(900, 100), finish: Finish::Complete };
        Box::pin(futures_util::stream::iter(tokens.chain(call).chain([end]).map(Ok)))
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Nothing {}

/// An agent whose replies and results have 400 bytes each.
pub fn chatter(shape: Shape, max_turns: u32) -> ToolLoop {
    let look = Tool::new("look", "Looks.", |Nothing {}| async { Ok("r".repeat(TEXT)) });
    ToolLoop::new(Agent::new(Chatter(shape)).tool(look).max_turns(max_turns))
}

/// What the user says in each turn.
pub fn question() -> String {
    "q".repeat(TEXT)
}

/// Holds a conversation of this many turns on one thread.
pub async fn converse(checkpointer: impl Checkpointer, shape: Shape, turns: u32) -> Cost {
    let checkpointer = Arc::new(checkpointer);
    let thread = chatter(shape, turns).checkpointer(checkpointer.clone()).thread("long");
    let started = Instant::now();
    for _ in 0..if shape == Shape::OneRun { 1 } else { turns } {
        thread.run(Conversation::say(question())).step_limit(u64::MAX).await.unwrap();
    }
    let took = started.elapsed();

    let state = thread.snapshot().await.unwrap().unwrap().state;
    assert_eq!(state.usage.output, 100 * u64::from(turns));
    let text = state.messages.iter().map(|message| message.text().len()).sum();
    let end = checkpointer.head("long").await.unwrap().unwrap().last.seq + 1;
    let records = checkpointer.read("long", 0..end).await.unwrap();
    assert_eq!(records.last().map(|record| record.seq + 1), Some(end));
    Cost { text, stored: records.iter().map(|record| record.bytes.len()).sum(), took }
}
