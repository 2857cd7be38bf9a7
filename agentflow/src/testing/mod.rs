//! Tools for testing back ends, and for testing graphs against storage that misbehaves.

mod call;
pub mod conformance;
mod faulty;
#[cfg(feature = "agent")]
mod scripted;

pub use call::{Call, Method};
pub use faulty::{Faulty, Gate, When};
#[cfg(feature = "agent")]
pub use scripted::ScriptedModel;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks past the panic of a failed assertion.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
