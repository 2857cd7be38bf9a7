//! genai's events as chunks.

use super::{
    Provider, RemoteModel,
    outgoing::SEARCH,
    overheard::Overheard,
    thoughts::{Thought, Thoughts},
};
use crate::agent::{Chunk, Chunks, Finish, ModelError, ModelErrorKind, ToolCall, Usage};
use futures_util::{StreamExt, TryStreamExt, stream};
use genai::chat::{self, ChatStream, ChatStreamEvent, ContentPart, StopReason, StreamEnd};
use serde_json::Value;
use tracing::{Dispatch, instrument::WithSubscriber, subscriber::NoSubscriber};

/// How servers say that they gave up in mid-reply.
const GAVE_UP: [&str; 3] = ["error", "abort", "insufficient_system_resource"];

struct Reading {
    events: ChatStream,
    overheard: Overheard,
    has_text: bool,
}

impl RemoteModel {
    pub(super) fn chunks(&self, events: ChatStream, overheard: Overheard) -> Chunks<'_> {
        let reading = Some(Reading { events, overheard, has_text: false });
        let batches = stream::try_unfold(reading, move |reading| async move {
            let Some(mut reading) = reading else { return Ok(None) };
            let event = unlogged(reading.events.next()).await.ok_or_else(|| self.cut())?;
            if let Some(body) = reading.overheard.complaint() {
                return Err(self.failed(&body));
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
                    return Ok(Some((
                        self.last_chunks(end, &reading.overheard, reading.has_text)?,
                        None,
                    )));
                }
                _ => Vec::new(),
            };
            Ok(Some((batch, Some(reading))))
        });
        Box::pin(batches.map_ok(|batch| stream::iter(batch).map(Ok)).try_flatten())
    }

    fn last_chunks(
        &self,
        end: StreamEnd,
        overheard: &Overheard,
        has_text: bool,
    ) -> Result<Vec<Chunk>, ModelError> {
        let finish = match &end.captured_stop_reason {
            // genai makes up an end for an Ollama stream that has none, and a proxy may for OpenAI's.
            None if !self.is_anthropic() => return Err(self.cut()),
            Some(StopReason::MaxTokens(_)) => Finish::Length,
            Some(StopReason::ContentFilter(_)) => Finish::Refused,
            Some(StopReason::Other(reason)) if reason == "refusal" => Finish::Refused,
            Some(StopReason::Other(reason)) if GAVE_UP.contains(&reason.as_str()) => {
                return Err(self.cut());
            }
            _ => Finish::Complete,
        };
        let (mut calls, mut parts) = (overheard.take_calls(), Vec::new());
        for part in end.captured_content.into_iter().flatten() {
            match part {
                ContentPart::ToolCall(call) => calls.push(call),
                other => parts.extend(Thought::of(other)),
            }
        }
        let mut chunks: Vec<_> = calls.into_iter().map(|it| Chunk::Call(self.call(it))).collect();
        if chunks.is_empty() && !has_text {
            return Err(self.empty(finish));
        }
        if parts.is_empty() && self.provider == Provider::OpenAi {
            parts.extend(end.captured_reasoning_content.map(Thought::Reasoning));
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
