//! genai's events as chunks.

use super::{
    Provider, RemoteModel,
    outgoing::{SEARCH, Thoughts},
};
use crate::agent::{Chunk, Chunks, Finish, ModelError, ModelErrorKind, ToolCall, Usage};
use futures_util::{StreamExt, TryStreamExt, stream};
use genai::chat::{
    self, ChatOptions, ChatStream, ChatStreamEvent, ContentPart, StopReason, StreamEnd,
};
use serde_json::Value;
use std::sync::{Arc, OnceLock};
use tracing::{Dispatch, instrument::WithSubscriber, subscriber::NoSubscriber};

struct Reading {
    events: ChatStream,
    complaint: Complaint,
    has_text: bool,
}

/// The line in which Ollama reports a failure in mid-reply. genai passes over it.
#[derive(Clone, Default)]
pub(super) struct Complaint(Arc<OnceLock<Value>>);

impl Complaint {
    pub fn listen(&self, options: ChatOptions) -> ChatOptions {
        let heard = self.0.clone();
        options.with_raw_frame_fn(move |_, frame| {
            if frame.data.starts_with(r#"{"error""#) {
                heard.get_or_init(|| frame.json().unwrap_or_default());
            }
        })
    }
}

impl RemoteModel {
    pub(super) fn chunks(&self, events: ChatStream, complaint: Complaint) -> Chunks<'_> {
        let reading = Some(Reading { events, complaint, has_text: false });
        let batches = stream::try_unfold(reading, move |reading| async move {
            let Some(mut reading) = reading else { return Ok(None) };
            let event = unlogged(reading.events.next()).await.ok_or_else(|| self.cut())?;
            if let Some(body) = reading.complaint.0.get() {
                return Err(self.failed(body));
            }
            let event = event.map_err(|error| match error {
                // The format was right so far, so this is the stump of a frame.
                genai::Error::StreamParse { .. } if reading.has_text => self.cut(),
                error => self.explain(&error),
            });
            let batch = match event? {
                ChatStreamEvent::Chunk(text) if !text.content.is_empty() => {
                    reading.has_text |= !text.content.trim().is_empty();
                    vec![Chunk::Text(text.content)]
                }
                ChatStreamEvent::ReasoningChunk(text) => vec![Chunk::Reasoning(text.content)],
                ChatStreamEvent::End(end) => {
                    return Ok(Some((self.last_chunks(end, reading.has_text)?, None)));
                }
                _ => Vec::new(),
            };
            Ok(Some((batch, Some(reading))))
        });
        Box::pin(batches.map_ok(|batch| stream::iter(batch).map(Ok)).try_flatten())
    }

    fn last_chunks(&self, end: StreamEnd, has_text: bool) -> Result<Vec<Chunk>, ModelError> {
        let finish = match &end.captured_stop_reason {
            // genai makes up an end for an Ollama stream that has none.
            None if self.provider == Provider::Ollama => return Err(self.cut()),
            Some(StopReason::MaxTokens(_)) => Finish::Length,
            Some(StopReason::ContentFilter(_)) => Finish::Refused,
            Some(StopReason::Other(reason)) if reason == "refusal" => Finish::Refused,
            Some(StopReason::Other(reason)) if reason == "error" => return Err(self.cut()),
            _ => Finish::Complete,
        };
        let (mut chunks, mut parts) = (Vec::new(), Vec::new());
        for part in end.captured_content.into_iter().flatten() {
            match part {
                ContentPart::ToolCall(call) => chunks.push(Chunk::Call(self.call(call))),
                ContentPart::Text(_) => {}
                thought => parts.push(thought),
            }
        }
        if chunks.is_empty() && !has_text {
            return Err(self.empty(finish));
        }
        if parts.is_empty() && self.provider == Provider::OpenAi {
            parts.extend(end.captured_reasoning_content.map(ContentPart::ReasoningContent));
        }
        if !chunks.is_empty() && !parts.is_empty() {
            let thoughts = serde_json::to_string(&Thoughts { model: self.identity(), parts });
            chunks.extend(thoughts.map(Chunk::Thoughts));
        }
        let counted = end.captured_usage.unwrap_or_default();
        let count = |tokens: Option<i32>| tokens.and_then(|it| it.try_into().ok()).unwrap_or(0);
        let usage =
            Usage { input: count(counted.prompt_tokens), output: count(counted.completion_tokens) };
        chunks.push(Chunk::End { usage, finish });
        Ok(chunks)
    }

    fn call(&self, call: chat::ToolCall) -> ToolCall {
        let is_search = self.is_anthropic() && call.fn_name == SEARCH.1;
        let name = if is_search { SEARCH.0.to_owned() } else { call.fn_name };
        let arguments = match call.fn_arguments {
            // genai passes on what it could not parse.
            Value::String(unparsed) => unparsed,
            Value::Null => "{}".to_owned(),
            parsed => parsed.to_string(),
        };
        ToolCall { id: call.call_id, name, arguments }
    }

    fn empty(&self, finish: Finish) -> ModelError {
        match finish {
            Finish::Complete => self.error(ModelErrorKind::Empty, "gave an empty reply"),
            Finish::Length => {
                self.error(ModelErrorKind::Rejected, "ran out of tokens to reply with")
            }
            Finish::Refused => self.error(ModelErrorKind::Rejected, "declined to reply"),
        }
    }
}

/// genai logs a server's error as it came, and some servers quote the key.
async fn unlogged<T>(work: impl Future<Output = T>) -> T {
    // Setting any subscriber, even none, would end the whole program's fallback to `log`.
    if tracing::dispatcher::get_default(Dispatch::is::<NoSubscriber>) {
        work.await
    } else {
        work.with_subscriber(Dispatch::none()).await
    }
}
