//! What the standard library lacks. The engine's own are private, and this module uses only what
//! any crate can.

use std::error::Error;

/// An error and its causes, outermost first.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// Locks past a panic. What these locks guard is whole between calls.
#[cfg(any(feature = "acp", feature = "models"))]
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
