//! The superstep loop, and the builder through which every call reaches it.

mod board;
mod builder;
mod event;
mod keeper;
mod memory;
mod offload;
mod outcome;
mod poll;
mod step;
mod stream;
mod superstep;
mod task;
mod watch;

pub(crate) use board::{Board, Frozen, Update, fold_with};
pub use builder::Run;
pub(crate) use builder::{Launch, Opened, Settings, within};
pub use event::{Event, StreamMode};
pub(crate) use keeper::Keeper;
pub(crate) use memory::Volatile;
pub use memory::{InMemory, run};
pub use outcome::{Outcome, Pause, PauseReason};
pub(crate) use poll::contain;
pub(crate) use step::Results;
pub use stream::RunStream;
pub(crate) use superstep::{Halt, Machine};
pub(crate) use task::Ended;
pub(crate) use watch::Watch;
