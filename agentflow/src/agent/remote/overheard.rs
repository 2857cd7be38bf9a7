//! What genai passes over or gets wrong, taken from a reply's frames as they go by.

use crate::agent::support::lock;
use genai::chat::{self, ChatOptions};
use serde::de::IgnoredAny;
use serde_json::Value;
use std::sync::{Arc, Mutex};

#[derive(Clone, Default)]
pub(super) struct Overheard(Arc<Mutex<Notes>>);

#[derive(Default)]
struct Notes {
    /// The line in which Ollama reports a failure in mid-reply.
    complaint: Option<Value>,
    /// The calls in OpenAI's format. genai takes their indexes for places in a list, so it doubles
    /// a call after a gap, merges those that share one, and drops those that have none.
    calls: Vec<Call>,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
}

impl Overheard {
    pub fn listen(&self, options: ChatOptions) -> ChatOptions {
        let notes = self.0.clone();
        options.with_raw_frame_fn(move |_, frame| {
            if frame.data.starts_with(r#"{"error""#) {
                lock(&notes).complaint.get_or_insert_with(|| frame.json().unwrap_or_default());
            } else if frame.data.contains(r#""tool_calls""#) {
                let frame = frame.json().unwrap_or_default();
                for piece in
                    frame["choices"][0]["delta"]["tool_calls"].as_array().into_iter().flatten()
                {
                    lock(&notes).add(piece);
                }
            }
        })
    }

    pub fn complaint(&self) -> Option<Value> {
        lock(&self.0).complaint.clone()
    }

    /// The calls in OpenAI's format, as genai gives those in any other.
    pub fn take_calls(&self) -> Vec<chat::ToolCall> {
        let whole = |Call { id, name, arguments, .. }| chat::ToolCall {
            call_id: id,
            fn_name: name,
            fn_arguments: serde_json::from_str(&arguments).unwrap_or(Value::String(arguments)),
            thought_signatures: None,
        };
        lock(&self.0).calls.drain(..).map(whole).collect()
    }
}

impl Notes {
    fn add(&mut self, piece: &Value) {
        let (index, function) = (piece["index"].as_u64(), &piece["function"]);
        let [id, name] =
            [&piece["id"], &function["name"]].map(|it| it.as_str().unwrap_or_default());
        let latest = self.calls.iter().rposition(|call| call.index == index);
        let at =
            latest.filter(|&at| !self.calls[at].is_followed_by(id, name)).unwrap_or_else(|| {
                self.calls.push(Call { index, ..Call::default() });
                self.calls.len() - 1
            });
        let call = &mut self.calls[at];
        for (known, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if known.is_empty() {
                known.push_str(given);
            }
        }
        match &function["arguments"] {
            Value::Null => {}
            Value::String(text) => call.arguments.push_str(text),
            parsed => call.arguments.push_str(&parsed.to_string()),
        }
    }
}

impl Call {
    /// Whether a piece at this call's index begins another. Some servers repeat a call's name, or
    /// make up an id, in each of its pieces.
    fn is_followed_by(&self, id: &str, name: &str) -> bool {
        let is_whole = || serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        let are_named = !name.is_empty() && !self.name.is_empty();
        are_named && (name != self.name || (!id.is_empty() && id != self.id && is_whole()))
    }
}
