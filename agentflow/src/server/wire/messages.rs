//! An agent's messages and events in LangChain's shapes, which front ends expect.

use crate::{
    NodeName, Origin,
    agent::{self, AgentEvent, Message, ToolCall, ToolResult, Usage},
    server::{
        hosted::Hosted,
        json::{self, Raw},
        refusal::Reply,
    },
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, value::RawValue};
use std::collections::HashMap;
use uuid::Uuid;

/// The field that clients take for the conversation.
const FIELD: &str = "messages";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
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
struct Call {
    id: String,
    name: String,
    args: Map<String, Value>,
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
enum ResultStatus {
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
            Message::System { text } => plain(Kind::System, None, text),
            Message::User { text } => plain(Kind::Human, None, text),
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
        }
    }
}

/// Where a piece comes from.
#[derive(Serialize)]
pub struct Source<'a> {
    langgraph_node: &'a NodeName,
    langgraph_step: u64,
    run_id: Uuid,
    thread_id: &'a str,
}

impl<'a> Source<'a> {
    pub fn new(origin: &'a Origin, run_id: Uuid, thread_id: &'a str) -> Self {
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
fn convert<From: for<'de> Deserialize<'de>, To: Serialize>(
    object: &RawValue,
    each: impl Fn(From) -> Option<To>,
) -> Option<Raw> {
    if !object.get().contains(FIELD) {
        return None;
    }
    let mut fields: Fields<'_> = serde_json::from_str(object.get()).ok()?;
    let messages: Vec<From> = serde_json::from_str(fields.get(FIELD)?.get()).ok()?;
    let messages: Vec<To> = messages.into_iter().map(each).collect::<Option<_>>()?;
    let messages = json::write(&messages).ok()?;
    fields.insert(FIELD.to_owned(), &messages);
    json::write(&fields).ok()
}

type Fields<'a> = IndexMap<String, &'a RawValue>;

/// A state or an update, whose `messages` are in LangChain's shape if they are an agent's.
pub fn for_client(object: Raw) -> Raw {
    // A type of the user's own may read as a `Message` too, but does not write the same.
    let piece = |json: Value| {
        let message = Message::deserialize(&json).ok()?;
        (serde_json::to_value(&message).ok()? == json).then(|| Piece::from(message))
    };
    convert(&object, piece).unwrap_or(object)
}

/// A message as LangChain writes it. What else it has is bookkeeping of LangChain's own.
#[derive(Deserialize)]
struct Incoming {
    #[serde(rename = "type")]
    kind: Option<Kind>,
    role: Option<Kind>,
    id: Option<String>,
    content: Content,
    #[serde(default)]
    tool_calls: Vec<Call>,
    tool_call_id: Option<String>,
    name: Option<String>,
    status: Option<ResultStatus>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block {
    Text { text: String },
}

impl Incoming {
    fn into_message(self) -> Option<Message> {
        let text = match self.content {
            Content::Text(text) => text,
            Content::Blocks(blocks) => {
                blocks.into_iter().map(|Block::Text { text }| text).collect()
            }
        };
        Some(match self.kind.or(self.role)? {
            Kind::System => Message::system(text),
            Kind::Human => Message::user(text),
            Kind::Ai | Kind::AiChunk => {
                let mut reply = agent::Reply::new(text);
                reply.id = self.id.map_or(reply.id, Into::into);
                for Call { id, name, args } in self.tool_calls {
                    reply.calls.push(ToolCall {
                        id,
                        name,
                        arguments: Value::from(args).to_string(),
                    });
                }
                reply.into()
            }
            Kind::Tool => {
                let (id, name) = (self.tool_call_id?, self.name.unwrap_or_default());
                let call = ToolCall { id, name, arguments: String::new() };
                let failed = self.status == Some(ResultStatus::Error);
                if failed { call.failed(text) } else { call.succeeded(text) }.into()
            }
        })
    }
}

/// A client's update as `graph` takes it, or why it does not. The client knows it as `what`.
pub fn from_client(graph: &dyn Hosted, what: &str, update: Raw) -> Reply<Raw> {
    let as_sent = graph.check_update(what, &update);
    let Some(converted) = convert(&update, Incoming::into_message) else {
        return as_sent.map(|_| update);
    };
    match (graph.check_update(what, &converted), as_sent) {
        // Only a list of an agent's messages gives back what it was given.
        (Ok(read), _) if messages_of(&read) == messages_of(&converted) => Ok(converted),
        (_, Ok(_)) => Ok(update),
        // The mistake may be in another field, and then the messages should not get the blame.
        (Err(refusal), Err(_)) if !refusal.fault.message.contains(FIELD) => Err(refusal),
        (_, Err(refusal)) => Err(refusal),
    }
}

fn messages_of(update: &RawValue) -> Option<&str> {
    Some(serde_json::from_str::<Fields<'_>>(update.get()).ok()?.get(FIELD)?.get())
}
