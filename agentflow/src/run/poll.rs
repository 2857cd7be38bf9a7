//! Futures that the optimizer can see through.
//!
//! The standard library's `poll_fn` is compiled apart from its caller, and each call between two
//! futures copies their result through memory. That costs more than all the rest of a step.

use crate::error::Error;
use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    task::{Context, Poll},
};

/// `poll_fn`, always inlined.
#[inline(always)]
pub fn polling<T, F: FnMut(&mut Context<'_>) -> Poll<T> + Unpin>(poll: F) -> Polling<F> {
    Polling(poll)
}

pub struct Polling<F>(F);

impl<T, F: FnMut(&mut Context<'_>) -> Poll<T> + Unpin> Future for Polling<F> {
    type Output = T;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, waker: &mut Context<'_>) -> Poll<T> {
        self.0(waker)
    }
}

/// Polls `future`, and turns a panic of `what` into an error.
#[inline(always)]
pub fn poll_contained<F: Future>(
    what: &'static str,
    future: Pin<&mut F>,
    waker: &mut Context<'_>,
) -> Poll<Result<F::Output, Error>> {
    match catch_unwind(AssertUnwindSafe(|| future.poll(waker))) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(Error::panicked(what, &*panic))),
    }
}

/// Turns a panic of `what` into an error.
#[inline]
pub fn contain<F: Future>(
    what: &'static str,
    mut future: Pin<&mut F>,
) -> impl Future<Output = Result<F::Output, Error>> {
    polling(move |waker| poll_contained(what, future.as_mut(), waker))
}

/// Spends one unit of the task's budget, or yields to tokio if none is left.
#[inline(always)]
pub fn spend_budget(waker: &mut Context<'_>) -> Poll<()> {
    // Dropping the guard would give the unit back.
    tokio::task::coop::poll_proceed(waker).map(std::mem::forget)
}
