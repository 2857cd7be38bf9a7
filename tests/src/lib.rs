//! Helpers that several test suites share.

pub mod chatter;
pub mod errands;
mod example;
#[cfg(feature = "temporal")]
pub mod fleet;
pub mod format_1;
#[cfg(feature = "http")]
pub mod http;
mod installed;
pub mod place;
mod probe;
#[cfg(feature = "servers")]
pub mod servers;
pub mod workloads;

pub use example::example;
pub use installed::installed;
pub use probe::Probe;
