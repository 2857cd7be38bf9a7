//! What a node is given beside the state: its deps, its place in the run, and ways to wait.

mod discarded;
mod effects;
mod in_flight;
mod local;
mod observer;
mod park;
mod question;
mod scope;
mod stop;
mod tap;
mod task;
mod test;
mod waits;

pub use discarded::{DiscardedStep, Effect, EffectState};
pub(crate) use in_flight::poll_offloaded;
pub(crate) use observer::{CurrentSpan, Observer, Part};
pub use question::Question;
pub(crate) use scope::{Limits, RunScope, Scope};
pub(crate) use stop::Stop;
pub use tap::{NodeName, Origin, Phase};
pub(crate) use tap::{Report, Tap, Wanted};
pub(crate) use task::Task;
pub use waits::{Answered, Waiting};

use crate::{
    codec::{self, Payload},
    error::{Error, ErrorKind},
    log::{Caller, RunId},
};
use serde::{Serialize, de::DeserializeOwned};
use std::{fmt, pin::pin, sync::Arc, time::Duration};

/// A node's context. `D` is the type of the graph's deps.
pub struct Ctx<D = ()> {
    pub(crate) deps: Arc<D>,
    pub(crate) task: Task,
}

impl<D> Ctx<D> {
    /// The object that the graph was made with.
    #[inline]
    pub fn deps(&self) -> &D {
        &self.deps
    }

    /// The thread's id, or `None` in memory.
    pub fn thread_id(&self) -> Option<&str> {
        self.task.scope.as_ref()?.thread()
    }

    /// The run's id, or `None` in memory.
    pub fn run_id(&self) -> Option<RunId> {
        self.run()?.id
    }

    /// Who started the run, as its host said with [`Run::caller`](crate::Run::caller).
    pub fn caller(&self) -> Option<&Caller> {
        self.run()?.caller.as_ref()
    }

    /// What the run was given with [`Run::context`](crate::Run::context). A run that was given
    /// nothing has `()`, which also reads as the `None` of an `Option`.
    pub fn context<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let given = self.run().and_then(|run| run.context.as_ref());
        let nothing = || shown(&());
        codec::read_given(given.unwrap_or(&nothing())).map_err(|_| {
            // The reader's own words are left out, since they may quote the context.
            let wanted = waits::type_name::<T>();
            Error::new(
                ErrorKind::WrongType,
                match given {
                    Some(_) => format!("the run's context is not a `{wanted}`"),
                    None => {
                        format!("the run has no context; give it a `{wanted}` with `.context(..)`")
                    }
                },
            )
        })
    }

    fn run(&self) -> Option<&RunScope> {
        self.task.scope.as_ref()?.run.as_deref()
    }

    /// This step's number. The first input is step 0, and a thread counts on from run to run.
    #[inline]
    pub fn step(&self) -> u64 {
        self.task.step
    }

    /// How many more steps this call may take after this one.
    #[inline]
    pub fn steps_left(&self) -> u64 {
        self.task.steps_left
    }

    /// Which try this is, counted from 1.
    pub fn attempt(&self) -> u32 {
        self.task.attempt()
    }

    /// Sends a value to whoever streams the run with `StreamMode::CUSTOM`. If nobody does, the
    /// value is not even serialized.
    ///
    /// A value that cannot be serialized is sent as the text of that error, since watching must
    /// not change a run's result.
    pub fn emit<T: Serialize + ?Sized>(
        &self,
        value: &T,
    ) -> impl Future<Output = ()> + Send + use<'_, T, D> {
        let tap = self.task.tap().filter(|tap| tap.wanted.custom);
        // Boxed, so that a call which nobody hears has next to nothing to build.
        let send =
            tap.map(|tap| Box::pin(tap.send(Report::Custom(self.task.origin(), shown(value)))));
        async move {
            if let Some(send) = send {
                send.await;
            }
        }
    }

    /// An owned context for one part of this task's work, such as a call of a tool. It may be moved
    /// into another tokio task. Its effects and questions are its own, and `names` tell it from the
    /// task's other parts.
    pub fn part(&self, names: &[&str]) -> Ctx {
        Ctx { deps: Arc::new(()), task: self.task.part(names) }
    }

    /// The names of the [part](Self::part) that this is, after those of the parts that it is in.
    /// Each is cut to 128 bytes.
    pub fn part_names(&self) -> &[String] {
        &self.task.local().names
    }

    /// Whether something asked through this context, or through a part of it, has to wait. The task
    /// then pauses, whatever it returns.
    pub fn is_pausing(&self) -> bool {
        self.task.must_wait()
    }

    /// Gives `None` if `work` takes longer than `limit`. As with `#[timeout]`, the time in which the
    /// run waits for the reader of its stream does not count.
    pub async fn timeout<F: Future>(&self, limit: Duration, work: F) -> Option<F::Output> {
        Tap::within(self.task.tap(), limit, pin!(work)).await
    }

    /// An owned context for the same try of the same task.
    pub(crate) fn shared(&self) -> Self {
        Self { deps: self.deps.clone(), task: self.task.with_local(self.task.local().clone()) }
    }

    /// The context of another task of the same step.
    pub(crate) fn sibling(&self) -> Self {
        Self { deps: self.deps.clone(), task: self.task.sibling() }
    }
}

impl<D> fmt::Debug for Ctx<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ctx").field("origin", &self.task.origin()).finish_non_exhaustive()
    }
}

/// A value for the stream, or else the reason that it cannot be one.
pub(crate) fn shown<T: Serialize + ?Sized>(value: &T) -> Payload {
    Payload::new(value)
        .unwrap_or_else(|error| Payload::text(&format!("this value cannot be serialized: {error}")))
}

/// The most bytes in the key of a question, timer, signal, effect or subgraph.
const MAX_KEY_BYTES: usize = 4096;

pub(crate) fn check_key(key: &str) -> Result<(), Error> {
    if key.len() > MAX_KEY_BYTES {
        let message =
            format!("a key has at most {MAX_KEY_BYTES} bytes, and this one has {}", key.len());
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(())
}

pub(crate) fn unstorable(what: impl fmt::Display, cause: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Unstorable, format!("{what} cannot be stored: {cause}"))
}
