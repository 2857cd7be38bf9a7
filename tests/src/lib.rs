//! Helpers that several test suites share.

mod example;
mod probe;

pub use example::example;
pub use probe::Probe;
