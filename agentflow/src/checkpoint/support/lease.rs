//! Claims that a server holds for a while, and that a heartbeat keeps alive.

use super::{columns::Columns, ticket::Ticket, transient};
use crate::checkpoint::{Claim, Entry, Pending, StorageError, StorageErrorKind, Summary};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::{runtime::Handle, task::AbortHandle};

/// A claim that keeps meeting this process's own cancelled claims gives up after so many.
const MAX_TRIES: usize = 8;

/// How long a claim outlives its last renewal.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lease(Duration);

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
pub(crate) enum Change<'a> {
    Renew,
    Release,
    Append(Entry, Option<Columns>),
    Discard(&'a [u64]),
    Trim(Entry),
    Delete,
}

/// The thread that a claim is for, and the name that it goes by.
pub(crate) struct Tenancy {
    pub(crate) thread: String,
    pub(crate) ticket: Arc<str>,
}

/// A back end's side of one claim.
pub(crate) trait Lessor: Send + Sync + 'static {
    /// `None` if the back end has another way to tell a dead runner.
    fn lease(&self) -> Option<Lease>;

    /// Takes the thread if it is free, its holder is dead, or its holder's ticket is `displace`.
    /// Otherwise gives the holder's ticket.
    fn acquire(
        &self,
        tenancy: &Tenancy,
        displace: Option<&str>,
    ) -> impl Future<Output = Result<Option<String>, StorageError>> + Send;

    fn apply(
        &self,
        tenancy: &Tenancy,
        change: Change<'_>,
    ) -> impl Future<Output = Result<(), StorageError>> + Send;
}

pub(crate) fn claim(lessor: impl Lessor, thread: &str) -> Pending<'_, Box<dyn Claim>> {
    Box::pin(async move {
        let ticket = Ticket::issue();
        let tenancy = Tenancy { thread: thread.to_owned(), ticket: ticket.name().clone() };
        // Made before the request, so that dropping this future releases what it took.
        let mut claim = LeasedClaim {
            shared: Arc::new(Shared { lessor, tenancy }),
            heartbeat: None,
            released: AtomicBool::new(false),
            _ticket: ticket,
        };
        let mut displace = None;
        for _ in 0..MAX_TRIES {
            let Shared { lessor, tenancy } = &*claim.shared;
            match lessor.acquire(tenancy, displace.as_deref()).await? {
                None => {
                    let beat = |lease| tokio::spawn(claim.shared.clone().keep_alive(lease));
                    claim.heartbeat = lessor.lease().map(|lease| beat(lease).abort_handle());
                    return Ok(Box::new(claim) as Box<dyn Claim>);
                }
                Some(holder) if Ticket::was_dropped(&holder) => displace = Some(holder),
                Some(_) => {
                    *claim.released.get_mut() = true;
                    return Err(StorageErrorKind::Busy.into());
                }
            }
        }
        Err(transient("the thread keeps changing hands"))
    })
}

struct Shared<L> {
    lessor: L,
    tenancy: Tenancy,
}

impl<L: Lessor> Shared<L> {
    async fn apply(&self, change: Change<'_>) -> Result<(), StorageError> {
        self.lessor.apply(&self.tenancy, change).await
    }

    async fn keep_alive(self: Arc<Self>, Lease(lease): Lease) {
        let mut wait = lease / 3;
        loop {
            tokio::time::sleep(wait).await;
            wait = match tokio::time::timeout(lease / 2, self.apply(Change::Renew)).await {
                Ok(Ok(())) => lease / 3,
                Ok(Err(error)) if error.kind() == StorageErrorKind::Lost => return,
                _ => lease / 20,
            };
        }
    }

    async fn release(&self) -> Result<(), StorageError> {
        match self.apply(Change::Release).await {
            Err(error) if error.kind() == StorageErrorKind::Lost => Ok(()),
            result => result,
        }
    }
}

struct LeasedClaim<L: Lessor> {
    shared: Arc<Shared<L>>,
    heartbeat: Option<AbortHandle>,
    released: AtomicBool,
    _ticket: Ticket,
}

impl<L: Lessor> LeasedClaim<L> {
    fn stop_heartbeat(&self) {
        self.heartbeat.iter().for_each(AbortHandle::abort);
    }
}

impl<L: Lessor> Claim for LeasedClaim<L> {
    fn append<'a>(&'a self, entry: Entry, summary: Option<&'a Summary>) -> Pending<'a, ()> {
        Box::pin(self.shared.apply(Change::Append(entry, summary.map(Columns::from))))
    }

    fn discard<'a>(&'a self, messages: &'a [u64]) -> Pending<'a, ()> {
        Box::pin(self.shared.apply(Change::Discard(messages)))
    }

    fn trim(&self, first: Entry) -> Pending<'_, ()> {
        Box::pin(self.shared.apply(Change::Trim(first)))
    }

    fn delete(&self) -> Pending<'_, ()> {
        Box::pin(self.shared.apply(Change::Delete))
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            self.stop_heartbeat();
            self.shared.release().await?;
            self.released.store(true, Ordering::Relaxed);
            Ok(())
        })
    }
}

impl<L: Lessor> Drop for LeasedClaim<L> {
    fn drop(&mut self) {
        self.stop_heartbeat();
        // Only other processes need this, and if it fails they have the lease to go by.
        if let (false, Ok(runtime)) = (*self.released.get_mut(), Handle::try_current()) {
            let shared = self.shared.clone();
            runtime.spawn(async move { shared.release().await });
        }
    }
}
