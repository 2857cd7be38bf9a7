//! Stateful, cyclic, durable workflows, checked at compile time.
//!
//! Derive a [`State`](macro@State), write nodes as `async fn`s that return updates to it, and wire
//! them with [`graph!`]. The graph then runs in memory as a [`Run`], or durably on a [`Thread`].
//! A node reaches its deps, the stream, questions, timers and subgraphs through its [`Ctx`].
//!
//! The manual is in the repository's `docs` folder, and the README lists the features.
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// The macros name this crate, and its own features use them.
extern crate self as agentflow;

#[cfg(feature = "agent")]
pub mod agent;
pub mod checkpoint;
mod codec;
mod context;
mod error;
pub mod graph;
pub mod host;
mod log;
mod plumbing;
mod run;
#[cfg(feature = "server")]
pub mod server;
pub mod state;
#[cfg(feature = "store")]
pub mod store;
#[cfg(feature = "temporal")]
pub mod temporal;
#[cfg(feature = "testing")]
pub mod testing;
mod thread;

/// Derives [`State`](trait@State), the update type `NameUpdate`, and its fold.
///
/// ```
/// use agentflow::prelude::*;
///
/// #[derive(State, Default)]
/// struct Research {
///     topic: String,
///     #[reducer(append)]
///     notes: Vec<String>,
///     #[reducer(sum)]
///     tokens: u64,
/// }
///
/// let mut state = Research::default();
/// state.apply(Research::update().topic("tides").tokens(3))?;
/// state.apply(Research::update().notes(["high at noon".to_owned()]).tokens(4))?;
/// assert_eq!((state.notes.len(), state.tokens), (1, 7));
/// # Ok::<(), agentflow::state::FoldError>(())
/// ```
///
/// | on | attribute |
/// |---|---|
/// | a field | `#[reducer(..)]`: `append`, `union`, `merge`, `merge(reducer)`, `upsert(key = id)`, `sum`, `min`, `max`, `min(from_default)`, `max(from_default)`, `last`, `exclusive`, `with = function` |
/// | a field | `#[state(per_run)]`: back to its default at each `thread.run` |
/// | the struct | `#[state(retired(field, ..))]`: drop these stored fields |
/// | the struct | `#[state(version = 2, migrate = function)]`: reshape stored states |
pub use agentflow_macros::State;
/// A state's update, narrowed to the fields listed: `Update![Research: notes, tokens]`.
///
/// Writing any other field does not compile. That is how a graph proves that two nodes which
/// share a step never write the same plain field.
pub use agentflow_macros::Update;
/// Declares a graph, and checks its wiring at compile time.
///
/// ```
/// use agentflow::prelude::*;
///
/// #[derive(State, Default)]
/// struct Tally {
///     #[reducer(sum)]
///     letters: usize,
/// }
///
/// async fn count(_: &Tally, word: &str, _: &Ctx) -> Result<Update![Tally: letters]> {
///     Ok(Tally::update().letters(word.len()))
/// }
///
/// graph! {
///     Letters<Tally> {
///         START -> for word in ["high", "tide"] { count(word) } else { END };
///         #[retry(2)]
///         count(&'static str) -> END;
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), agentflow::Error> {
/// assert_eq!(Letters::new().run(Tally::default()).await?.letters, 8);
/// # Ok(()) }
/// ```
///
/// `Name<State, Deps> { rules }` generates the type `Name` and the enums `NameNode` and `NameTask`.
/// Each node has one rule, `node -> target;`, which declares it. A node is the function of its
/// name, or `name = path`; `name(Type)` takes an item. Expressions see `state` and `deps`.
///
/// | target | selects |
/// |---|---|
/// | `node`, `END` | that node; `END` ends this branch only |
/// | `node(expr)` | one task with that item |
/// | `[t, t, ..]` | all of them |
/// | `if cond { t } else { t }`, `match expr { pat => t, .. }` | as in Rust |
/// | `for pat in expr { t } else { t }` | `t` for each item, or the `else` if that selected nothing |
///
/// | on a rule | effect |
/// |---|---|
/// | `#[join]` | waits while another live node can still reach it |
/// | `#[retry(n)]`, `#[timeout(d)]` | `n` more tries, or a [`Retry`]; a limit for each try |
/// | `#[on_error(f)]` | when tries run out, `f` turns the error into the node's update; with `f, panics` a panic too |
/// | `#[concurrency(n)]`, `#[spawn]` | a cap on its tasks in flight; a thread of their own while they compute or block |
/// | `#[memo]` | on a thread, a finished task is recorded at once, so a crash does not run it again |
/// | `#[subgraph(G)]`, `#[alias(old)]` | a graph that it runs; a former name in stored threads, as before the graph's own |
/// | `#[allow(reruns)]`, `#[allow(endless)]` | permits what is otherwise a mistake |
pub use agentflow_macros::graph;
pub use codec::{CodecError, Payload, Stored};
pub use context::{
    Answered, Ctx, DiscardedStep, Effect, EffectState, NodeName, Origin, Phase, Question, Waiting,
};
pub use error::{Error, ErrorKind, Hopeless, NodeError, Result};
pub use graph::Retry;
pub use log::{
    AskedAgain, CallId, CallKind, Caller, Cause, Place, RunId, RunSettings, RunStatus, Segment,
};
pub use run::{Event, InMemory, Outcome, Pause, PauseReason, Run, RunStream, StreamMode};
pub use state::State;
pub use thread::{
    AnyThread, App, CallInfo, Change, Edit, Erased, ImportedCall, JournalEntry, JournalEvent,
    OnThread, Progress, RunInfo, Snapshot, TaskInfo, TaskStatus, Thread, Threads, Unopenable, Work,
};

/// What nearly every program needs.
pub mod prelude {
    pub use crate::{
        App, Ctx, ErrorKind, Event, NodeError, Outcome, Result, Retry, State, StreamMode, Thread,
        Update, checkpoint::Status,
    };
    pub use agentflow_macros::graph;
    pub use serde::{Deserialize, Serialize};
}

/// What the macros' output calls. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::{
        codec::{
            Owned, Reader as ValueReader, Writer as ValueWriter,
            check::{Compare, Incomparable},
            omitted::{omit, unless_omitted},
        },
        graph::expansion::*,
        run::run,
        state::{
            extremes::{starts_max, starts_min},
            fold::{Fold, Written, gather, no_removals},
            journal::Silent,
            pending::{in_turn, join, join_entries, queue, queue_all, queue_entries},
            reducers::{
                Map, Maybe, Present, Union, Verdict, append, entry, extreme, last, sum, union,
            },
            stored::{
                effects::Effects,
                fields::{DeserializeFields, Name, Named, SerializeFields, deserialize, serialize},
                image::{Image, LoadError, Old, OldState, OldStruct},
            },
            text::OptionalText,
            upsert::{List, either, keys, remove_and_upsert, upsert},
            writes::{Field, HasField, Here, Leaf, Left, Narrow, Right, Slot, Tree, Writable},
        },
    };
    pub use serde;
}
