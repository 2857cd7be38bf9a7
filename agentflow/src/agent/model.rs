//! The trait that a model implements, and the ways to call one.

use super::{
    AgentEvent, Finish, Message, ModelError, ModelErrorKind, Reply, Request, Schema, ToolCall,
    Usage,
};
use crate::Ctx;
use futures_util::{Stream, StreamExt, TryFutureExt};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use std::{pin::Pin, sync::Arc};

/// A language model. Implement [`stream`](Self::stream), and call it through [`ModelExt`].
pub trait Model: Send + Sync {
    /// The reply, piece by piece. Dropping the stream cancels the request.
    fn stream<'a>(&'a self, request: Request<'a>) -> Chunks<'a>;
}

impl<M: Model + ?Sized> Model for Arc<M> {
    fn stream<'a>(&'a self, request: Request<'a>) -> Chunks<'a> {
        (**self).stream(request)
    }
}

impl<M: Model + ?Sized> Model for Box<M> {
    fn stream<'a>(&'a self, request: Request<'a>) -> Chunks<'a> {
        (**self).stream(request)
    }
}

/// A reply as it is written. Its last item is [`Chunk::End`] or an error.
pub type Chunks<'a> = Pin<Box<dyn Stream<Item = Result<Chunk, ModelError>> + Send + 'a>>;

/// A piece of a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Chunk {
    /// More text.
    Text(String),
    /// More reasoning, which is shown and not kept.
    Reasoning(String),
    /// A whole call.
    Call(ToolCall),
    /// The whole of [`Reply::thoughts`].
    Thoughts(String),
    /// The reply is whole.
    End {
        /// What it cost.
        usage: Usage,
        /// Why it ended.
        finish: Finish,
    },
}

/// The ways to call any [`Model`]. A request may be just a text, or a list of messages.
pub trait ModelExt: Model {
    /// The whole reply.
    fn reply<'a>(
        &'a self,
        request: impl Into<Request<'a>>,
    ) -> impl Future<Output = Result<Reply, ModelError>> + Send + 'a {
        collect(self, request.into(), None::<&Ctx>)
    }

    /// The whole reply, whose pieces go to the run's stream as [`AgentEvent`]s while it is written.
    fn reply_in<'a, D: Send + Sync>(
        &'a self,
        cx: &'a Ctx<D>,
        request: impl Into<Request<'a>>,
    ) -> impl Future<Output = Result<Reply, ModelError>> + Send + 'a {
        collect(self, request.into(), Some(cx))
    }

    /// A reply in the form of a `T`.
    fn extract<'a, T: JsonSchema + DeserializeOwned + 'a>(
        &'a self,
        request: impl Into<Request<'a>>,
    ) -> impl Future<Output = Result<T, ModelError>> + Send + 'a {
        self.extract_with_usage(request.into()).map_ok(|(value, _)| value)
    }

    /// The same, and what it cost.
    fn extract_with_usage<'a, T: JsonSchema + DeserializeOwned>(
        &'a self,
        request: impl Into<Request<'a>>,
    ) -> impl Future<Output = Result<(T, Usage), ModelError>> + Send + 'a {
        let mut request = request.into();
        request.format = Some(Schema::of::<T>());
        async move {
            let reply = self.reply(request).await?;
            let value = serde_json::from_str(&reply.text).map_err(|cause| {
                let (name, start) = (T::schema_name(), format!("{:.200}", reply.text));
                let message =
                    format!("the model's reply is not a `{name}`: {cause}; it begins {start:?}");
                ModelError::new(ModelErrorKind::Malformed, message)
            })?;
            Ok((value, reply.usage))
        }
    }
}

impl<M: Model + ?Sized> ModelExt for M {}

async fn collect<D>(
    model: &(impl Model + ?Sized),
    request: Request<'_>,
    cx: Option<&Ctx<D>>,
) -> Result<Reply, ModelError> {
    let mut chunks = model.stream(request.borrowed());
    let mut reply = Reply::new("");
    while let Some(chunk) = chunks.next().await {
        let message = reply.id.clone();
        let event = match chunk? {
            Chunk::Text(text) => {
                reply.text.push_str(&text);
                AgentEvent::Text { message, text }
            }
            Chunk::Reasoning(text) => AgentEvent::Reasoning { message, text },
            Chunk::Thoughts(thoughts) => {
                reply.thoughts = thoughts;
                continue;
            }
            Chunk::Call(mut call) => {
                // Some servers give no ids, or number each reply's calls from zero.
                let mut earlier =
                    request.messages.iter().flat_map(Message::calls).chain(&reply.calls);
                if call.id.is_empty() || earlier.any(|earlier| earlier.id == call.id) {
                    call.id = ToolCall::new_id();
                }
                reply.calls.push(call.clone());
                AgentEvent::ToolCall { message, call }
            }
            Chunk::End { usage, finish } => {
                (reply.usage, reply.finish) = (usage, finish);
                AgentEvent::End { message, usage }
            }
        };
        if let Some(cx) = cx {
            cx.emit(&event).await;
        }
        if let AgentEvent::End { .. } = event {
            return Ok(reply);
        }
    }
    Err(ModelError::new(ModelErrorKind::Cut, "the model's stream ended before its reply did"))
}
