//! A model that says what a test tells it to.

use super::lock;
use crate::agent::{Chunk, Chunks, Model, ModelError, ModelErrorKind, Reply, Request, ToolCall};
use futures_util::stream;
use serde::Serialize;
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

/// A model that gives scripted replies in order, word by word, and keeps what it was asked.
/// Clones share the script. A request past its end fails.
///
/// ```
/// use agentflow::{agent::{ModelExt, Request}, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> agentflow::Result<()> {
/// let model = ScriptedModel::new().say("High at noon.");
/// assert_eq!(model.reply(Request::user("Tides?")).await?.text, "High at noon.");
/// assert_eq!(model.requests()[0].messages[0].text(), "Tides?");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScriptedModel(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    replies: VecDeque<Result<Reply, ModelError>>,
    requests: Vec<Request<'static>>,
}

impl ScriptedModel {
    /// A model with nothing to say yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reply of text.
    pub fn say(self, text: impl Into<String>) -> Self {
        self.then(Reply::new(text))
    }

    /// Adds a reply that is this value as JSON, for [`extract`](crate::agent::ModelExt::extract).
    ///
    /// # Panics
    /// If the value has no JSON form.
    pub fn say_json(self, value: impl Serialize) -> Self {
        self.say(json(value))
    }

    /// Adds a reply that calls one tool.
    ///
    /// # Panics
    /// If the arguments have no JSON form.
    pub fn call(self, tool: &str, arguments: impl Serialize) -> Self {
        self.then(Reply::new("").with_call(ToolCall::new(tool, json(arguments))))
    }

    /// Adds any reply: one with several calls, malformed arguments or a usage.
    pub fn then(self, reply: Reply) -> Self {
        self.script().replies.push_back(Ok(reply));
        self
    }

    /// Adds a failure.
    pub fn fail(self, error: ModelError) -> Self {
        self.script().replies.push_back(Err(error));
        self
    }

    /// What it has been asked, in order.
    pub fn requests(&self) -> Vec<Request<'static>> {
        self.script().requests.clone()
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        lock(&self.0)
    }
}

impl Model for ScriptedModel {
    fn stream<'a>(&'a self, request: Request<'a>) -> Chunks<'a> {
        let mut script = self.script();
        script.requests.push(request.into_owned());
        let next = script.replies.pop_front().unwrap_or_else(|| {
            let message = format!("the script has no reply for request {}", script.requests.len());
            Err(ModelError::new(ModelErrorKind::Setup, message))
        });
        let chunks = match next {
            Ok(Reply { text, calls, usage, finish, .. }) => {
                let words = text.split_inclusive(' ').map(|word| Chunk::Text(word.to_owned()));
                let calls = calls.into_iter().map(Chunk::Call);
                words.chain(calls).chain([Chunk::End { usage, finish }]).map(Ok).collect()
            }
            Err(error) => vec![Err(error)],
        };
        Box::pin(stream::iter(chunks))
    }
}

fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("a scripted value must have a JSON form")
}
