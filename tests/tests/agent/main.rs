//! Models, tools and the tool loop, against the scripted model.

mod approvals;
mod crash;
mod delegation;
mod failures;
mod history;
mod interrupted;
mod replies;
mod size;
mod turns;

use agentflow::{
    agent::{
        Agent, AgentEvent, Conversation, Message, Reply, Tool, ToolCall, ToolLoop, ToolResult,
    },
    checkpoint::Memory,
    prelude::*,
    testing::ScriptedModel,
};
use agentflow_tests::Probe;
use schemars::JsonSchema;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
struct Word {
    /// Any word.
    word: String,
}

/// A tool that marks `NAME WORD` on the probe, and gives that back.
fn marking(name: &'static str, probe: &Probe) -> Tool {
    let probe = probe.clone();
    Tool::new(name, "Marks a word.", async move |Word { word }| {
        probe.mark(format!("{name} {word}"));
        Ok(format!("{name} {word}"))
    })
}

fn call(tool: &str, word: &str) -> ToolCall {
    ToolCall::new(tool, json!({ "word": word }).to_string())
}

fn calling(calls: impl IntoIterator<Item = ToolCall>) -> Reply {
    calls.into_iter().fold(Reply::new(""), Reply::with_call)
}

fn on_thread(agent: Agent) -> agentflow::Thread<ToolLoop> {
    ToolLoop::new(agent).checkpointer(Memory::new()).thread("chat")
}

/// The results in a history, which must give each call its one result straight after its reply.
fn results(messages: &[Message]) -> Vec<ToolResult> {
    let (mut open, mut results) = (Vec::new(), Vec::new());
    for message in messages {
        if let Message::Tool(result) = message {
            assert_eq!(open.pop(), Some(&result.call), "a stray result in {messages:#?}");
            results.push(result.clone());
        } else {
            assert!(open.is_empty(), "a call with no result in {messages:#?}");
            open.extend(message.calls().iter().rev().map(|call| &call.id));
        }
    }
    assert!(open.is_empty(), "a call with no result in {messages:#?}");
    results
}

/// The texts of the results in the model's last request.
fn last_sent(model: &ScriptedModel) -> Vec<String> {
    let request = model.requests().pop().unwrap();
    results(&request.messages).into_iter().map(|result| result.text).collect()
}
