//! Claims that the storage knows by their tickets, and that a [`Keeper`] looks after.

use super::{
    keeper::Keeper,
    ticket::{Ticket, Unreleased},
    transient,
};
use crate::{
    checkpoint::{
        Claim, Claimed, Commit, Entry, Head, Pending, StorageError, StorageErrorKind, Topic,
    },
    plumbing::lock,
};
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

/// A claim that keeps meeting this process's own cancelled claims gives up after so many.
const MAX_TRIES: usize = 8;

/// How long a claim outlives its last renewal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease(pub(super) Duration);

impl Lease {
    pub(crate) const DEFAULT: Self = Self(Duration::from_secs(10));

    pub(crate) fn new(length: Duration) -> Self {
        Self(length.clamp(Duration::from_millis(100), Duration::from_secs(24 * 60 * 60)))
    }

    pub(crate) fn millis(self) -> i64 {
        super::sql::integer(self.0.as_millis())
    }
}

/// What a claim can do. Each is refused as `Lost` unless the ticket holds the thread.
#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    Commit(&'a Commit),
    Trim(&'a Entry, &'a [u128]),
    Delete(Option<Topic>),
    Release,
}

/// The thread that a claim is for, and the name that it goes by.
pub(crate) struct Tenancy<M = ()> {
    pub(crate) thread: String,
    pub(crate) ticket: Arc<str>,
    /// `None` if the back end has another way to tell a dead runner.
    pub(crate) lease: Option<Lease>,
    /// What the back end remembers between the claim's writes.
    pub(crate) memo: M,
    /// Whether the storage has said that the ticket holds the thread.
    pub(super) granted: AtomicBool,
    pub(super) lost: AtomicBool,
}

impl<M> Tenancy<M> {
    pub(crate) fn lease_millis(&self) -> i64 {
        self.lease.unwrap_or(Lease::DEFAULT).millis()
    }

    /// How long a renewal or a release may take. However short the lease, it may have to connect.
    pub(crate) fn patience(&self) -> Duration {
        (self.lease.unwrap_or(Lease::DEFAULT).0 / 3).max(Duration::from_secs(1))
    }
}

/// How an attempt to take a thread ended.
pub(crate) enum Acquired {
    /// `from` is the ticket that the thread still had, if any.
    Taken { from: Option<String>, head: Option<Box<Head>>, has_messages: bool },
    /// This ticket holds it.
    Held(String),
}

/// A back end's side of its claims.
pub(crate) trait Lessor: Send + Sync + 'static {
    type Memo: Default + Send + Sync + 'static;

    /// Takes the thread if it is free, its holder is dead, or its holder's ticket is `displace`.
    fn acquire(
        &self,
        tenancy: &Tenancy<Self::Memo>,
        displace: Option<&str>,
    ) -> impl Future<Output = Result<Acquired, StorageError>> + Send;

    fn apply(
        &self,
        tenancy: &Tenancy<Self::Memo>,
        change: Change<'_>,
    ) -> impl Future<Output = Result<(), StorageError>> + Send;

    /// Whether `renew` and `release` make a request for each claim, and bound each by themselves.
    const BOUNDS_ITS_UPKEEP: bool = false;

    /// Renews these leases, and says of each whether its ticket still holds its thread.
    fn renew(
        &self,
        tenancies: &[Arc<Tenancy<Self::Memo>>],
    ) -> impl Future<Output = Result<Vec<bool>, StorageError>> + Send;

    /// Releases those that need no waiting, and says of each whether it may still hold its thread.
    fn release(
        &self,
        tenancies: &[Arc<Tenancy<Self::Memo>>],
    ) -> impl Future<Output = Result<Vec<bool>, StorageError>> + Send;
}

pub(crate) async fn claim<L: Lessor>(
    lessor: L,
    keeper: &Arc<Keeper<L>>,
    lease: Option<Lease>,
    thread: &str,
) -> Result<Claimed, StorageError> {
    let ticket = Ticket::issue();
    let tenancy = Arc::new(Tenancy {
        thread: thread.to_owned(),
        ticket: ticket.name().clone(),
        lease,
        memo: L::Memo::default(),
        granted: AtomicBool::new(false),
        lost: AtomicBool::new(false),
    });
    // Both come before the request: the reply may wait for a runtime that is blocked, and dropping
    // this future must release what it took.
    keeper.keep(&tenancy);
    let claim =
        LeasedClaim { lessor, keeper: keeper.clone(), tenancy, ticket: Mutex::new(Some(ticket)) };
    let mut displace = None;
    for _ in 0..MAX_TRIES {
        match claim.lessor.acquire(&claim.tenancy, displace.as_deref()).await? {
            Acquired::Taken { from, head, has_messages } => {
                claim.tenancy.granted.store(true, Ordering::Release);
                let took_over = from.is_some_and(|ticket| !Ticket::was_dropped(&ticket));
                let head = head.map(|head| *head);
                return Ok(Claimed::new(Box::new(claim), head, has_messages, took_over));
            }
            Acquired::Held(holder) if Ticket::was_dropped(&holder) => displace = Some(holder),
            Acquired::Held(_) => {
                claim.end();
                return Err(StorageErrorKind::Busy.into());
            }
        }
    }
    Err(transient("the thread keeps changing hands"))
}

struct LeasedClaim<L: Lessor> {
    lessor: L,
    keeper: Arc<Keeper<L>>,
    tenancy: Arc<Tenancy<L::Memo>>,
    /// `None` once the claim has ended.
    ticket: Mutex<Option<Ticket>>,
}

impl<L: Lessor> LeasedClaim<L> {
    /// Stops the renewals. Gives the ticket, the first time.
    fn end(&self) -> Option<Ticket> {
        self.keeper.forget(&self.tenancy);
        lock(&self.ticket).take()
    }

    fn release_in_background(&self) {
        if let Some(ticket) = self.end() {
            self.keeper.release(self.tenancy.clone(), Unreleased::new(ticket));
        }
    }

    async fn apply(&self, change: Change<'_>) -> Result<(), StorageError> {
        self.lessor.apply(&self.tenancy, change).await.inspect_err(|error| {
            self.tenancy.lost.fetch_or(error.kind() == StorageErrorKind::Lost, Ordering::Relaxed);
        })
    }
}

impl<L: Lessor> Claim for LeasedClaim<L> {
    fn commit<'a>(&'a self, commit: &'a Commit) -> Pending<'a, ()> {
        Box::pin(async move {
            self.apply(Change::Commit(commit)).await?;
            if commit.release {
                self.end();
            }
            Ok(())
        })
    }

    fn trim<'a>(&'a self, first: Entry, attachments: &'a [u128]) -> Pending<'a, ()> {
        Box::pin(async move { self.apply(Change::Trim(&first, attachments)).await })
    }

    fn delete(&self, unless_posted: Option<Topic>) -> Pending<'_, ()> {
        Box::pin(self.apply(Change::Delete(unless_posted)))
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            match self.lessor.apply(&self.tenancy, Change::Release).await {
                Err(error) if error.kind() != StorageErrorKind::Lost => {
                    self.release_in_background();
                    Err(error)
                }
                _ => {
                    self.end();
                    Ok(())
                }
            }
        })
    }

    fn is_lost(&self) -> bool {
        self.tenancy.lost.load(Ordering::Relaxed)
    }
}

impl<L: Lessor> Drop for LeasedClaim<L> {
    fn drop(&mut self) {
        self.release_in_background();
    }
}
