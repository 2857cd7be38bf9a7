//! A conversation, in a form that belongs to no provider.

use super::Usage;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    hash::{BuildHasher, RandomState},
    process,
    time::SystemTime,
};

/// One entry of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Message {
    /// Instructions for the model.
    #[non_exhaustive]
    System {
        /// The instructions.
        #[serde(alias = "content")]
        text: String,
    },
    /// What the user said.
    #[serde(alias = "human")]
    #[non_exhaustive]
    User {
        /// Their words.
        #[serde(alias = "content")]
        text: String,
    },
    /// What the model said, and the tools that it called.
    #[serde(alias = "ai")]
    Assistant(Reply),
    /// What came of one call.
    Tool(ToolResult),
}

impl Message {
    /// Instructions for the model.
    pub fn system(text: impl Into<String>) -> Self {
        Self::System { text: text.into() }
    }

    /// What the user said.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into() }
    }

    /// What the model said, with no calls.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant(Reply::new(text))
    }

    /// Its text, whatever its role.
    pub fn text(&self) -> &str {
        match self {
            Self::System { text }
            | Self::User { text }
            | Self::Assistant(Reply { text, .. })
            | Self::Tool(ToolResult { text, .. }) => text,
        }
    }

    /// The calls that it makes. Only a reply makes any.
    pub fn calls(&self) -> &[ToolCall] {
        match self {
            Self::Assistant(reply) => &reply.calls,
            _ => &[],
        }
    }
}

impl From<Reply> for Message {
    fn from(reply: Reply) -> Self {
        Self::Assistant(reply)
    }
}

impl From<ToolResult> for Message {
    fn from(result: ToolResult) -> Self {
        Self::Tool(result)
    }
}

/// Ties a reply to the events that it was streamed in. Each try at a reply has its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct MessageId(String);

impl MessageId {
    /// An id that no other message has.
    pub fn random() -> Self {
        // `RandomState` is keyed from the system's randomness, and anew at each call.
        Self(format!("{:016x}", RandomState::new().hash_one((SystemTime::now(), process::id()))))
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for MessageId {
    fn from(id: T) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A model's whole answer to one request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// The id that its events carry.
    #[serde(default = "MessageId::random")]
    pub id: MessageId,
    /// What it said.
    #[serde(default, alias = "content", skip_serializing_if = "is_default")]
    pub text: String,
    /// The tools that it wants run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: Vec<ToolCall>,
    /// What it cost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// Why it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finish: Finish,
    /// What the model wants back with the results of its calls, such as signed reasoning. Only the
    /// [`Model`](super::Model) that wrote it reads it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thoughts: String,
}

impl Reply {
    /// A complete reply with this text and a new id.
    pub fn new(text: impl Into<String>) -> Self {
        let (calls, usage, finish, thoughts) = Default::default();
        Self { id: MessageId::random(), text: text.into(), calls, usage, finish, thoughts }
    }

    /// Adds a call.
    #[must_use]
    pub fn with_call(mut self, call: ToolCall) -> Self {
        self.calls.push(call);
        self
    }

    /// Sets what it cost.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finish {
    /// It had said all that it meant to.
    #[default]
    Complete,
    /// It reached its limit of tokens.
    Length,
    /// It, or its provider's filter, declined to go on.
    Refused,
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// What its result refers to it by.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments as the model wrote them, which should be a JSON object and may not be.
    pub arguments: String,
}

impl ToolCall {
    /// A call with a new id.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: Self::new_id(), name: name.into(), arguments: arguments.into() }
    }

    pub(super) fn new_id() -> String {
        format!("call_{}", MessageId::random())
    }

    /// Whether its id has the form of those that [`new`](Self::new) makes up.
    pub(super) fn has_made_up_id(&self) -> bool {
        let digits = self.id.strip_prefix("call_");
        digits.is_some_and(|it| it.len() == 16 && it.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }

    /// The result of this call, when the tool did its work.
    pub fn succeeded(&self, text: impl Into<String>) -> ToolResult {
        let (call, name) = (self.id.clone(), self.name.clone());
        ToolResult { call, name, text: text.into(), is_error: false }
    }

    /// The result of this call, when the tool failed or did not run.
    pub fn failed(&self, why: impl Into<String>) -> ToolResult {
        ToolResult { is_error: true, ..self.succeeded(why) }
    }
}

/// What came of one call. Made by [`ToolCall::succeeded`] and [`ToolCall::failed`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// The id of the call.
    pub call: String,
    /// The tool.
    pub name: String,
    /// The tool's output, or why there is none.
    pub text: String,
    /// Whether the tool failed or did not run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
