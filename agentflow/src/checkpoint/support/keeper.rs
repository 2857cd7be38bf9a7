//! Renews the leases of one handle, and releases the claims that it dropped, in the background.

use super::{
    background,
    lease::{Lease, Lessor, Tenancy},
    ticket::Unreleased,
};
use crate::{checkpoint::StorageError, plumbing::lock};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, atomic::Ordering},
    time::{Duration, Instant},
};
use tokio::{sync::Notify, time::timeout};

/// The pauses between rounds of releases grow from the first of these to the second.
const RELEASE_PAUSES: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(1)];

/// A request for a claim that was dropped unanswered may still arrive within this time.
const STRAGGLE: Duration = Duration::from_secs(1);

/// How long releases are still tried once the handle and all its claims are gone.
const PATIENCE_AFTER_CLOSE: Duration = Duration::from_secs(10);

pub(crate) struct Keeper<L: Lessor>(Arc<Shared<L>>);

struct Shared<L: Lessor> {
    /// Has connections of its own, which only the background thread uses.
    lessor: L,
    state: Mutex<State<L::Memo>>,
    /// Tells that the next renewal has been moved up.
    sooner: Notify,
}

#[derive(Default)]
struct State<M> {
    kept: HashMap<Arc<str>, Arc<Tenancy<M>>>,
    /// When the next round of renewals is, if a task is making them.
    renew_at: Option<Instant>,
    dropped: Vec<Dropped<M>>,
    is_releasing: bool,
    closed_at: Option<Instant>,
}

type Round<M> = Vec<Arc<Tenancy<M>>>;

struct Dropped<M> {
    tenancy: Arc<Tenancy<M>>,
    at: Instant,
    _ticket: Unreleased,
}

impl<L: Lessor> Keeper<L> {
    pub(crate) fn new(lessor: L) -> Arc<Self> {
        Arc::new(Self(Arc::new(Shared { lessor, state: Mutex::default(), sooner: Notify::new() })))
    }

    pub(super) fn keep(&self, tenancy: &Arc<Tenancy<L::Memo>>) {
        let Some(Lease(lease)) = tenancy.lease else { return };
        let due = Instant::now() + lease / 3;
        let mut state = lock(&self.0.state);
        state.kept.insert(tenancy.ticket.clone(), tenancy.clone());
        match state.renew_at {
            Some(planned) if planned <= due => return,
            Some(_) => self.0.sooner.notify_one(),
            None => drop(background::spawn(self.0.clone().keep_renewing())),
        }
        state.renew_at = Some(due);
    }

    pub(super) fn forget(&self, tenancy: &Tenancy<L::Memo>) {
        lock(&self.0.state).kept.remove(&tenancy.ticket);
    }

    pub(super) fn release(&self, tenancy: Arc<Tenancy<L::Memo>>, ticket: Unreleased) {
        let mut state = lock(&self.0.state);
        state.dropped.push(Dropped { tenancy, at: Instant::now(), _ticket: ticket });
        if !std::mem::replace(&mut state.is_releasing, true) {
            background::spawn(self.0.clone().keep_releasing());
        }
    }
}

impl<L: Lessor> Drop for Keeper<L> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.closed_at = Some(Instant::now());
        // With no claim left, this ends the renewals, which then close their connection.
        state.renew_at = state.renew_at.and(state.closed_at);
        self.0.sooner.notify_one();
    }
}

impl<L: Lessor> Shared<L> {
    /// The answer, unless it fails or is late. A request that is dropped gives up its connection.
    async fn bounded(
        tenancies: &[Arc<Tenancy<L::Memo>>],
        request: impl Future<Output = Result<Vec<bool>, StorageError>>,
    ) -> Option<Vec<bool>> {
        let patience = tenancies.iter().map(|tenancy| tenancy.patience()).min();
        match patience.filter(|_| !L::BOUNDS_ITS_UPKEEP) {
            Some(patience) => timeout(patience, request).await.ok()?.ok(),
            None => request.await.ok(),
        }
    }

    async fn keep_renewing(self: Arc<Self>) {
        loop {
            let Some(due) = lock(&self.state).renew_at else { return };
            if tokio::time::timeout_at(due.into(), self.sooner.notified()).await.is_ok() {
                continue;
            }
            let Some((tenancies, shortest)) = self.begin_round() else { return };
            // A claim that is granted during the round may not have been there to renew.
            let granted: Vec<_> =
                tenancies.iter().map(|it| it.granted.load(Ordering::Acquire)).collect();
            let answer = Self::bounded(&tenancies, self.lessor.renew(&tenancies)).await;
            let mut state = lock(&self.state);
            let Some(holds) = answer else {
                state.renew_at = state.renew_at.min(Some(Instant::now() + shortest / 20));
                continue;
            };
            for ((tenancy, granted), holds) in tenancies.iter().zip(granted).zip(holds) {
                if granted && !holds && state.kept.remove(&tenancy.ticket).is_some() {
                    tenancy.lost.store(true, Ordering::Relaxed);
                }
            }
        }
    }

    /// Plans the round after this one. Gives the claims and their shortest lease, if there are any.
    fn begin_round(&self) -> Option<(Round<L::Memo>, Duration)> {
        let mut state = lock(&self.state);
        let shortest = state.kept.values().filter_map(|it| Some(it.lease?.0)).min();
        state.renew_at = shortest.map(|lease| Instant::now() + lease / 3);
        Some((state.kept.values().cloned().collect(), shortest?))
    }

    async fn keep_releasing(self: Arc<Self>) {
        let [mut pause, longest] = RELEASE_PAUSES;
        loop {
            let mut round = {
                let mut state = lock(&self.state);
                if state.closed_at.is_some_and(|at| at.elapsed() > PATIENCE_AFTER_CLOSE) {
                    state.dropped.clear();
                }
                state.is_releasing = !state.dropped.is_empty();
                if !state.is_releasing {
                    return;
                }
                std::mem::take(&mut state.dropped)
            };
            let tenancies: Vec<_> = round.iter().map(|it| it.tenancy.clone()).collect();
            let began = Instant::now();
            let answer = Self::bounded(&tenancies, self.lessor.release(&tenancies)).await;
            if let Some(holds) = answer {
                let mut holds = holds.into_iter();
                round.retain(|Dropped { tenancy, at, .. }| {
                    let may_arrive =
                        !tenancy.granted.load(Ordering::Acquire) && began < *at + STRAGGLE;
                    holds.next() == Some(true) || may_arrive
                });
                [pause, _] = RELEASE_PAUSES;
            } else {
                pause = longest.min(pause * 2);
            }
            if !round.is_empty() {
                lock(&self.state).dropped.append(&mut round);
                tokio::time::sleep(pause).await;
            }
        }
    }
}
