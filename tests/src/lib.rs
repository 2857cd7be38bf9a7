//! Helpers that several test suites share.

mod example;
mod probe;

pub use example::example;
pub use probe::Probe;
pub mod place;
#[cfg(feature = "servers")]
pub mod servers;
pub mod workloads;
