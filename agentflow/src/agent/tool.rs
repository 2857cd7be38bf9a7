//! A function that a model may call.

use super::{Approval, Schema, ToolCall, ToolResult, ToolSpec, support::causes};
use crate::{Ctx, Error, ErrorKind, Result, checkpoint::StorageError};
use futures_util::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use std::{fmt, panic::AssertUnwindSafe, sync::Arc, time::Duration};

const DEFAULT_MAX_OUTPUT: usize = 100_000;

/// Stored threads know a call's work by these: the first name of its part, and its effect's key.
pub(super) const PART: &str = "tool";
pub(super) const RESULT: &str = "result";

pub(super) fn part_names(call: &ToolCall) -> [&str; 4] {
    [PART, &call.id, &call.name, &call.arguments]
}

/// A function that a model may call, with its name, description and schema.
///
/// ```
/// use agentflow::{agent::Tool, prelude::*};
///
/// #[derive(Deserialize, schemars::JsonSchema)]
/// struct Place {
///     /// A city's English name.
///     city: String,
/// }
///
/// async fn weather(place: Place) -> Result<String> {
///     Ok(format!("Rain in {}", place.city))
/// }
///
/// let tool = Tool::new("weather", "Today's weather in a city.", weather);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tool {
    spec: ToolSpec,
    bind: Arc<Bind>,
    needs_approval: bool,
    timeout: Option<Duration>,
    max_output: usize,
}

/// Reads the arguments, and gives the work that they ask for, not yet begun.
type Bind = dyn Fn(&str, Ctx) -> serde_json::Result<Work> + Send + Sync;
type Work = BoxFuture<'static, Result<String>>;

impl Tool {
    /// A tool whose arguments are the fields of `A`. A string that it returns goes to the model as
    /// it is, and anything else as JSON.
    ///
    /// The function is cloned for each call, so an `async move` closure can hold a pool or a client.
    pub fn new<A, T, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl FnOnce(A) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        Self::with_context(name, description, move |arguments, _| function(arguments))
    }

    /// The same as [`Tool::new`], for a function that also takes the call's [`Ctx`]. Through it, a
    /// tool can emit, ask, run a subgraph and get an idempotency key, as a node does.
    pub fn with_context<A, T, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl FnOnce(A, Ctx) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (name, description) = (name.into(), description.into());
        Self::from_spec(ToolSpec { name, description, parameters: Schema::of::<A>() }, function)
    }

    /// A tool whose schema is known only at run time.
    pub fn from_spec<A, T, F>(
        spec: ToolSpec,
        function: impl FnOnce(A, Ctx) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + Send + 'static,
        T: Serialize,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let bind = move |arguments: &str, context| -> serde_json::Result<Work> {
            let (arguments, function) = (serde_json::from_str(arguments)?, function.clone());
            Ok(Box::pin(async move { as_text(function(arguments, context).await?) }))
        };
        let (bind, max_output) = (Arc::new(bind), DEFAULT_MAX_OUTPUT);
        Self { spec, bind, needs_approval: false, timeout: None, max_output }
    }

    /// Asks a question before each call. See [`Approval`].
    pub fn needs_approval(self) -> Self {
        Self { needs_approval: true, ..self }
    }

    /// Cancels a call that takes longer, and tells the model so.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Cuts a result at this many bytes, and tells the model so. The default is 100,000.
    pub fn max_output(self, bytes: usize) -> Self {
        Self { max_output: bytes, ..self }
    }

    /// Changes the name that the model sees.
    pub fn renamed(mut self, name: impl Into<String>) -> Self {
        self.spec.name = name.into();
        self
    }

    /// What the model calls it by.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// What the model sees of it.
    pub fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    /// Runs one call as [`ToolLoop`](super::ToolLoop) does, for a loop of your own: it asks for any
    /// approval, and records the result. What goes wrong with the call itself is in that result.
    /// An error that is not [recoverable](ErrorKind::is_recoverable) is returned, and `resume` then
    /// runs the tool again.
    ///
    /// Within another tool, the call may be made with [`ToolCall::new`] each time that tool runs.
    pub async fn call<D>(&self, call: &ToolCall, cx: &Ctx<D>) -> Result<ToolResult, Error> {
        if !call.has_made_up_id() || !cx.part_names().iter().any(|name| name == PART) {
            return self.run(call, cx).await;
        }
        // The outer tool runs again after an answer, which holds only for the id that was shown.
        let first = cx.part(&["inner call", &call.name, &call.arguments]);
        let id = first.once("id", async { Ok(call.id.clone()) }).await?;
        let result = self.run(&ToolCall { id, ..call.clone() }, cx).await?;
        Ok(ToolResult { call: call.id.clone(), ..result })
    }

    async fn run<D>(&self, call: &ToolCall, cx: &Ctx<D>) -> Result<ToolResult, Error> {
        let part = cx.part(&part_names(call));
        // Some models write nothing at all, or `null`, for a tool that takes nothing.
        let arguments =
            if matches!(call.arguments.trim(), "" | "null") { "{}" } else { &call.arguments };
        // Checked first, so that nobody is asked to approve a call that cannot run.
        let work = match (self.bind)(arguments, part.part(&[])) {
            Ok(work) => work,
            Err(cause) => {
                let why = format!("the arguments do not fit the tool's schema: {cause}");
                return Ok(call.failed(self.clip(why)));
            }
        };
        if self.needs_approval {
            match cx.interrupt(Approval::KEY, call).await? {
                Approval::Plain(true) => {}
                Approval::Plain(false) => return Ok(call.failed("the user refused this call")),
                Approval::Refusal { refuse } => {
                    return Ok(call.failed(format!("the user refused this call: {refuse}")));
                }
            }
        }
        let result = async {
            Ok(match self.finish(work, &part).await {
                // `once` would miss a wait in a task that the tool has spawned.
                _ if part.is_pausing() => {
                    return Err(Error::new(ErrorKind::Paused, "the tool has paused").into());
                }
                Ok(text) => call.succeeded(self.clip(text)),
                Err(error) => call.failed(self.clip(recoverable(error.into_error())?.to_string())),
            })
        };
        // Unlike `#[memo]`, this outlasts an edit of the thread.
        part.once(RESULT, result).await
    }

    async fn finish(&self, work: Work, cx: &Ctx) -> Result<String> {
        let work = AssertUnwindSafe(work).catch_unwind();
        let ended = match self.timeout {
            Some(limit) => cx
                .timeout(limit, work)
                .await
                .ok_or_else(|| format!("the tool was cancelled after {limit:?}"))?,
            None => work.await,
        };
        ended.map_err(|_| "the tool panicked")?
    }

    fn clip(&self, text: String) -> String {
        if text.len() <= self.max_output {
            return text;
        }
        let kept = text.floor_char_boundary(self.max_output);
        format!("{}\n[cut: {} more bytes]", &text[..kept], text.len() - kept)
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name()).finish()
    }
}

/// Fails if the error must not become a result, however deep the tool has wrapped its cause.
fn recoverable(error: Error) -> Result<Error, Error> {
    let kind_of = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref::<Error>() {
        // Only a subgraph's names no step. That of a graph which the tool ran by itself is its own.
        Some(error) if error.kind() == ErrorKind::Panic && error.step().is_some() => None,
        Some(error) => Some(error.kind()),
        // `anyhow` hides the outermost error that it holds.
        None => cause.downcast_ref::<StorageError>().map(|it| Error::from(it.clone()).kind()),
    };
    let fatal = causes(&error).filter_map(kind_of).find(|kind| !kind.is_recoverable());
    match fatal {
        None => Ok(error),
        Some(kind) if kind == error.kind() => Err(error),
        Some(kind) => Err(Error::new(kind, error)),
    }
}

fn as_text(output: impl Serialize) -> Result<String> {
    // Not by way of a `Value`, which adds digits to an `f32` and cannot hold a `u128`.
    let json = serde_json::to_string(&output)?;
    Ok(if json.starts_with('"') { serde_json::from_str(&json)? } else { json })
}
