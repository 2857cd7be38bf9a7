//! A context for calling a node in a unit test.

use super::{Ctx, Limits, Question, Report, RunScope, Scope, Tap, Task, Wanted};
use crate::{codec::Payload, log::Caller, plumbing::lock};
use serde::Serialize;
use std::sync::{Arc, Mutex};

#[derive(Default)]
pub struct Script {
    replies: Mutex<Vec<(String, Payload)>>,
    emitted: Arc<Mutex<Vec<Payload>>>,
}

impl Script {
    pub fn take(&self, key: &str) -> Option<Payload> {
        let mut replies = lock(&self.replies);
        let position = replies.iter().position(|(scripted, _)| scripted == key)?;
        Some(replies.remove(position).1)
    }
}

impl<D> Ctx<D> {
    /// A context with which a test calls a node as a plain function.
    ///
    /// ```
    /// # use agentflow::prelude::*;
    /// # #[derive(State, Default)]
    /// # struct Post { approved: bool }
    /// async fn review(_: &Post, cx: &Ctx) -> Result<PostUpdate> {
    ///     cx.emit("asking").await;
    ///     Ok(Post::update().approved(cx.interrupt("publish", "Ready?").await?))
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<()> {
    /// let cx = Ctx::test(()).with_answer("publish", true);
    /// assert_eq!(review(&Post::default(), &cx).await?.approved, Some(true));
    /// assert_eq!(cx.emitted()[0].decode::<String>()?, "asking");
    /// # Ok(()) }
    /// ```
    pub fn test(deps: D) -> Self {
        let script = Arc::new(Script::default());
        let emitted = script.emitted.clone();
        let tap = Tap::unbounded(Wanted { custom: true, ..Wanted::default() }, move |report| {
            if let Report::Custom(_, value) = report {
                lock(&emitted).push(value);
            }
        });
        let scope = Scope { tap: Some(Arc::new(tap)), script: Some(script), ..Scope::default() };
        let mut task = Task::new(Some(Arc::new(scope)), Limits::default(), 1, 0);
        task.steps_left -= 1;
        task.begin("test", 0, 0);
        Self { deps: Arc::new(deps), task }
    }

    /// Scripts the reply to the next question, or wait for a signal, with this key.
    ///
    /// # Panics
    /// If the value cannot be serialized.
    #[must_use]
    pub fn with_answer(self, key: &str, value: impl Serialize) -> Self {
        let value = Payload::new(&value).expect("a scripted answer must be serializable");
        if let Some(script) = self.script() {
            lock(&script.replies).push((key.to_owned(), value));
        }
        self
    }

    /// Sets what [`context`](Self::context) gives.
    ///
    /// # Panics
    /// If the value cannot be serialized.
    #[must_use]
    pub fn with_context(mut self, context: impl Serialize) -> Self {
        let context = Payload::new(&context).expect("a context must be serializable");
        self.run_mut().context = Some(context);
        self
    }

    /// Sets what [`caller`](Self::caller) gives.
    #[must_use]
    pub fn with_caller(mut self, caller: impl Into<Caller>) -> Self {
        self.run_mut().caller = Some(caller.into());
        self
    }

    fn run_mut(&mut self) -> &mut RunScope {
        let scope = Arc::make_mut(self.task.scope.get_or_insert_default());
        Arc::make_mut(scope.run.get_or_insert_default())
    }

    /// What has been emitted through a test's context, in order.
    pub fn emitted(&self) -> Vec<Payload> {
        self.script().map(|script| lock(&script.emitted).clone()).unwrap_or_default()
    }

    /// The questions asked through this context that have no answer.
    pub fn questions(&self) -> Vec<Question> {
        lock(&self.task.local().attempt).waits.iter().filter_map(Question::of).collect()
    }

    fn script(&self) -> Option<&Script> {
        self.task.scope.as_ref()?.script.as_deref()
    }
}
