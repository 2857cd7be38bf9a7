//! The effects and subgraphs that a task has underway, so that a pause does not cut them short.

use crate::plumbing::lock;
use indexmap::IndexMap;
use std::{
    cell::Cell,
    future::poll_fn,
    pin::pin,
    sync::Mutex,
    task::{Poll, Waker},
};

thread_local! {
    static IS_OFFLOADED: Cell<bool> = const { Cell::new(false) };
}

/// Polls a `#[spawn]` node. Each of its polls is a tokio task of its own, but all count as one.
pub fn poll_offloaded<T>(poll: impl FnOnce() -> T) -> T {
    struct Reset;

    impl Drop for Reset {
        fn drop(&mut self) {
            IS_OFFLOADED.set(false);
        }
    }

    let _reset = Reset;
    IS_OFFLOADED.set(true);
    poll()
}

/// The tokio task that is polling. Only work in the same one can be dropped by a `select!`.
fn poller() -> Option<tokio::task::Id> {
    tokio::task::try_id().filter(|_| !IS_OFFLOADED.get())
}

#[derive(Default)]
pub struct InFlight(Mutex<Works>);

#[derive(Default)]
struct Works {
    begun: u64,
    works: IndexMap<u64, Work>,
    /// Those who wait for some work to finish.
    waiters: Vec<Waker>,
}

struct Work {
    poller: Option<tokio::task::Id>,
    waker: Waker,
    polls: u64,
    is_being_polled: bool,
    /// Something within it has to wait, so it is no longer waited for.
    is_pausing: bool,
}

struct Tracked<'a>(&'a InFlight, u64);

impl Drop for Tracked<'_> {
    fn drop(&mut self) {
        let mut works = lock(&self.0.0);
        works.works.swap_remove(&self.1);
        works.waiters.drain(..).for_each(Waker::wake);
    }
}

impl InFlight {
    /// Does `work`, which is in flight from its first poll to its end.
    pub async fn track<F: Future>(&self, work: F) -> F::Output {
        let number = {
            let mut works = lock(&self.0);
            works.begun += 1;
            works.begun
        };
        let (_tracked, mut work) = (Tracked(self, number), pin!(work));
        poll_fn(|cx| {
            let (poller, waker) = (poller(), cx.waker().clone());
            let mut works = lock(&self.0);
            let before = works.works.get(&number);
            let (polls, is_pausing) = before.map_or((0, false), |it| (it.polls + 1, it.is_pausing));
            works
                .works
                .insert(number, Work { poller, waker, polls, is_being_polled: true, is_pausing });
            drop(works);
            let poll = work.as_mut().poll(cx);
            lock(&self.0).works.entry(number).and_modify(|work| work.is_being_polled = false);
            poll
        })
        .await
    }

    /// Waits for the work that runs beside the caller, and not for the work that the caller is in.
    pub async fn let_others_finish(&self) {
        loop {
            let others = self.wake_others();
            if others.is_empty() {
                return;
            }
            // Work that was begun and then set aside is not polled when woken, and would never end.
            self.let_run(&others).await;
            let is_driven = |works: &Works, (number, polls): &(u64, u64)| {
                works.works.get(number).is_some_and(|it| it.polls > *polls && !it.is_pausing)
            };
            let mut has_waited = false;
            poll_fn(|cx| {
                let mut works = lock(&self.0);
                if !others.iter().any(|other| is_driven(&works, other)) {
                    has_waited |=
                        others.iter().any(|(number, _)| !works.works.contains_key(number));
                    return Poll::Ready(());
                }
                if !works.waiters.iter().any(|waiter| waiter.will_wake(cx.waker())) {
                    works.waiters.push(cx.waker().clone());
                }
                has_waited = true;
                Poll::Pending
            })
            .await;
            // What has finished may have been followed by more.
            if !has_waited {
                return;
            }
        }
    }

    /// Yields for as long as new work begins, or more of the woken work gets its turn. A
    /// `FuturesUnordered` may get to only two of its futures at a time.
    async fn let_run(&self, woken: &[(u64, u64)]) {
        let progress = || {
            let Works { begun, works, .. } = &*lock(&self.0);
            let is_unpolled = |(number, polls): &&(u64, u64)| {
                works.get(number).is_some_and(|it| it.polls == *polls)
            };
            (*begun, woken.iter().filter(is_unpolled).count())
        };
        loop {
            let before = progress();
            yield_twice().await;
            let after = progress();
            if after == before || after.1 == 0 {
                return;
            }
        }
    }

    /// Marks the work that the caller is in as pausing. Gives the rest, each with its count of polls.
    fn wake_others(&self) -> Vec<(u64, u64)> {
        let (poller, mut others) = (poller(), Vec::new());
        let Works { works, waiters, .. } = &mut *lock(&self.0);
        for (&number, work) in
            works.iter_mut().filter(|(_, it)| it.poller == poller && !it.is_pausing)
        {
            if work.is_being_polled {
                work.is_pausing = true;
                waiters.drain(..).for_each(Waker::wake);
            } else {
                work.waker.wake_by_ref();
                others.push((number, work.polls));
            }
        }
        others
    }
}

/// Lets every future of the same tokio task that has been woken have its turn.
async fn yield_twice() {
    let mut left = 2;
    poll_fn(|cx| {
        if left == 0 {
            return Poll::Ready(());
        }
        left -= 1;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
