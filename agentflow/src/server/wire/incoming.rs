//! Messages in LangChain's shapes, as an agent's.

use super::messages::{Call, FIELD, Fields, Kind, ResultStatus, convert};
use crate::{
    agent::{self, Message, ToolCall},
    server::{
        json::{Graph, Misfit, Raw},
        refusal::{Refusal, Reply},
    },
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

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

/// A client's update in a form that `graph` takes, or why there is none. It knows that as `what`.
pub fn update(graph: &Graph, what: &str, update: Raw) -> Reply<Raw> {
    let check = |update: &Raw| {
        graph.check_update(update).map_err(|error| match error.downcast_ref::<Misfit>() {
            Some(misfit) => misfit.refusal(what),
            None => Refusal::from(&error),
        })
    };
    let as_sent = check(&update);
    let Some(converted) = convert(&update, Incoming::into_message) else {
        return as_sent.map(|_| update);
    };
    match (check(&converted), as_sent) {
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
