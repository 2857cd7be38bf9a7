//! Stateful, cyclic, durable workflows, checked at compile time.
#![warn(missing_docs)]

pub mod checkpoint;
#[cfg(feature = "testing")]
pub mod testing;
