//! What every layer needs, and the standard library lacks.

use std::{
    error::Error,
    hash::{BuildHasher, RandomState},
    sync::{Mutex, MutexGuard, PoisonError},
    time::SystemTime,
};

/// Locks past a panic. Panics are contained, and what these locks guard is whole between calls.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An error and its causes, outermost first.
pub fn causes<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The messages, joined by colons, without those that an earlier one already quotes.
pub fn chained(messages: impl IntoIterator<Item = String>) -> String {
    let join = |text: String, message: String| match text.contains(&message) {
        true => text,
        false => format!("{text}: {message}"),
    };
    messages.into_iter().reduce(join).unwrap_or_default()
}

/// A number that no other call, in any process, gives. It is not a secret.
pub fn random() -> u128 {
    // `RandomState` is keyed from the system's randomness, and anew at each call.
    let (keys, seed) = (RandomState::new(), (SystemTime::now(), std::process::id()));
    let half = |which: u8| u128::from(keys.hash_one((which, seed)));
    half(0) << 64 | half(1)
}
