//! Tools for testing back ends, and for testing graphs against storage that misbehaves.

pub mod conformance;
mod faulty;
#[cfg(feature = "agent")]
mod scripted;

pub use faulty::{Call, Faulty, Gate, Method, When};
#[cfg(feature = "agent")]
pub use scripted::ScriptedModel;
