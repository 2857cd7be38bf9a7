//! Tools for testing back ends, and for testing graphs against storage that misbehaves.

mod call;
mod faulty;
#[cfg(feature = "agent")]
mod scripted;

pub use call::{Call, Method};
pub use faulty::{Faulty, Gate, When};
#[cfg(feature = "agent")]
pub use scripted::ScriptedModel;
