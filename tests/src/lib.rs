//! Helpers that several test suites share.

mod example;
#[cfg(feature = "temporal")]
pub mod fleet;
#[cfg(feature = "http")]
pub mod http;
pub mod place;
mod probe;
#[cfg(feature = "servers")]
pub mod servers;
pub mod workloads;

pub use example::example;
pub use probe::Probe;
