//! An agent's messages and events in LangChain's shapes, which front ends expect.

use crate::{
    CallId, NodeName, Origin,
    agent::{self, AgentEvent, Message, ToolCall, ToolResult, Usage},
    server::{
        json::{self, Raw},
        refusal::Reply,
    },
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use std::collections::HashMap;

/// The field that clients take for the conversation.
pub(super) const FIELD: &str = "messages";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    System,
    #[serde(alias = "user")]
    Human,
    #[serde(alias = "assistant")]
    Ai,
    #[default]
    #[serde(rename = "AIMessageChunk")]
    AiChunk,
    Tool,
}

/// A message, or a chunk of one.
#[derive(Clone, Default, Serialize)]
pub struct Piece {
    #[serde(rename = "type")]
    kind: Kind,
    id: Option<String>,
    content: String,
    additional_kwargs: Extras,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<Vec<Call>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_call_chunks: Vec<CallChunk>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage_metadata: Option<Tokens>,
    #[serde(flatten)]
    result: Option<ResultOf>,
}

#[derive(Clone, Default, Serialize)]
struct Extras {
    #[serde(skip_serializing_if = "String::is_empty")]
    reasoning_content: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Call {
    pub id: String,
    pub name: String,
    pub args: Map<String, Value>,
}

#[derive(Clone, Serialize)]
struct CallChunk {
    id: String,
    name: String,
    args: String,
}

#[derive(Clone, Serialize)]
struct Tokens {
    input_tokens: u64,
    output_tokens: u64,
    total_tokens: u64,
}

#[derive(Clone, Serialize)]
struct ResultOf {
    tool_call_id: String,
    name: String,
    status: ResultStatus,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ResultStatus {
    Success,
    Error,
}

impl From<&ToolCall> for Call {
    /// Arguments that are no JSON object show as none. The call's result says what was wrong.
    fn from(call: &ToolCall) -> Self {
        let args = serde_json::from_str(&call.arguments).unwrap_or_default();
        Self { id: call.id.clone(), name: call.name.clone(), args }
    }
}

impl From<Usage> for Tokens {
    fn from(usage: Usage) -> Self {
        Self { input_tokens: usage.input, output_tokens: usage.output, total_tokens: usage.total() }
    }
}

impl From<Message> for Piece {
    fn from(message: Message) -> Self {
        let plain = |kind, id, content| Self { kind, id, content, ..Self::default() };
        match message {
            Message::System { text, .. } => plain(Kind::System, None, text),
            Message::User { text, .. } => plain(Kind::Human, None, text),
            Message::Assistant(reply) => Self {
                tool_calls: Some(reply.calls.iter().map(Call::from).collect()),
                usage_metadata: Some(reply.usage.into()),
                ..plain(Kind::Ai, Some(reply.id.to_string()), reply.text)
            },
            Message::Tool(ToolResult { call, name, text, is_error, .. }) => {
                let status = if is_error { ResultStatus::Error } else { ResultStatus::Success };
                let result = Some(ResultOf { tool_call_id: call.clone(), name, status });
                Self { result, ..plain(Kind::Tool, Some(call), text) }
            }
            #[allow(
                unreachable_patterns,
                reason = "this module is written as if outside the crate"
            )]
            _ => Self::default(),
        }
    }
}

impl From<AgentEvent> for Piece {
    fn from(event: AgentEvent) -> Self {
        let chunk = |id: agent::MessageId| Self { id: Some(id.to_string()), ..Self::default() };
        match event {
            AgentEvent::Text { message, text } => Self { content: text, ..chunk(message) },
            AgentEvent::Reasoning { message, text } => {
                Self { additional_kwargs: Extras { reasoning_content: text }, ..chunk(message) }
            }
            AgentEvent::ToolCall { message, call } => Self {
                tool_calls: Some(vec![Call::from(&call)]),
                tool_call_chunks: vec![CallChunk {
                    id: call.id,
                    name: call.name,
                    args: call.arguments,
                }],
                ..chunk(message)
            },
            AgentEvent::End { message, usage } => {
                Self { usage_metadata: Some(usage.into()), ..chunk(message) }
            }
            AgentEvent::ToolResult { result } => Message::Tool(result).into(),
            #[allow(
                unreachable_patterns,
                reason = "this module is written as if outside the crate"
            )]
            _ => Self::default(),
        }
    }
}

/// Where a piece comes from.
#[derive(Serialize)]
pub struct Source<'a> {
    langgraph_node: &'a NodeName,
    langgraph_step: u64,
    run_id: CallId,
    thread_id: &'a str,
}

impl<'a> Source<'a> {
    pub fn new(origin: &'a Origin, run_id: CallId, thread_id: &'a str) -> Self {
        Self { langgraph_node: &origin.node, langgraph_step: origin.step, run_id, thread_id }
    }
}

/// The replies being written. The mode `messages` sends each whole, as it stands, at every chunk.
#[derive(Default)]
pub struct Drafts(HashMap<String, Piece>);

impl Drafts {
    /// The events that `piece` makes, by name.
    pub fn add(&mut self, piece: Piece, source: &Source<'_>) -> Vec<(&'static str, Reply<Raw>)> {
        let (id, mut events) = (piece.id.clone().unwrap_or_default(), Vec::new());
        let is_whole = piece.kind != Kind::AiChunk || piece.usage_metadata.is_some();
        let draft = match self.0.remove(&id) {
            Some(mut draft) => {
                draft.content += &piece.content;
                draft.additional_kwargs.reasoning_content +=
                    &piece.additional_kwargs.reasoning_content;
                draft
                    .tool_calls
                    .get_or_insert_default()
                    .extend(piece.tool_calls.unwrap_or_default());
                Piece { usage_metadata: piece.usage_metadata, ..draft }
            }
            None => {
                let metadata = HashMap::from([(&id, HashMap::from([("metadata", source)]))]);
                events.push(("messages/metadata", json::write(&metadata)));
                let kind = if piece.kind == Kind::AiChunk { Kind::Ai } else { piece.kind };
                Piece { kind, tool_call_chunks: Vec::new(), ..piece }
            }
        };
        let name = if is_whole { "messages/complete" } else { "messages/partial" };
        events.push((name, json::write(&[&draft])));
        if !is_whole {
            self.0.insert(id, draft);
        }
        events
    }
}

/// `object` with its list of messages converted, if it has one and each is a `From`.
pub(super) fn convert<'a, From: Deserialize<'a>, To: Serialize>(
    object: &'a RawValue,
    each: impl FnMut(From) -> Option<To>,
) -> Option<Raw> {
    if !object.get().contains(FIELD) {
        return None;
    }
    let fields: Fields<'a> = serde_json::from_str(object.get()).ok()?;
    let messages: Vec<From> = serde_json::from_str(fields.get(FIELD)?.get()).ok()?;
    let messages: Vec<To> = messages.into_iter().map(each).collect::<Option<_>>()?;
    let messages = json::write(&messages).ok()?;
    let mut fields: Fields<'_> = fields;
    fields.insert(FIELD.to_owned(), &messages);
    json::write(&fields).ok()
}

pub(super) type Fields<'a> = IndexMap<String, &'a RawValue>;

/// A state or an update, whose `messages` are in LangChain's shape if they are an agent's.
pub fn for_client(object: Raw) -> Raw {
    // A type of the user's own may read as a `Message` too, but does not write the same.
    let mut rewritten = Vec::new();
    let piece = |json: &RawValue| {
        let message: Message = serde_json::from_str(json.get()).ok()?;
        rewritten.clear();
        serde_json::to_writer(&mut rewritten, &message).ok()?;
        (rewritten == json.get().as_bytes()).then(|| Piece::from(message))
    };
    convert(&object, piece).unwrap_or(object)
}
