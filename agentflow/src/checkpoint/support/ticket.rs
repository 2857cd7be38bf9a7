//! Names for claims.
//!
//! A back end stores the name of the claim that holds each thread, and checks it in every write.
//! This process knows which of its own claims are gone, so it never has to wait for one of them:
//! not after a drop, a cancelled call or a lost reply.

use super::unique_name;
use crate::plumbing::lock;
use std::{
    collections::BTreeSet,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

static PROCESS: LazyLock<String> = LazyLock::new(unique_name);
static ISSUED: AtomicU64 = AtomicU64::new(0);
static LIVE: Mutex<BTreeSet<Arc<str>>> = Mutex::new(BTreeSet::new());
static UNRELEASED: Mutex<BTreeSet<Arc<str>>> = Mutex::new(BTreeSet::new());

/// The name of one claim, live until it is dropped.
pub(crate) struct Ticket(Arc<str>);

impl Ticket {
    pub(crate) fn issue() -> Self {
        let serial = ISSUED.fetch_add(1, Ordering::Relaxed);
        let name: Arc<str> = format!("{}-{serial}", *PROCESS).into();
        lock(&LIVE).insert(name.clone());
        Self(name)
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.0
    }

    /// Whether this process issued the ticket and has since dropped it.
    pub(crate) fn was_dropped(name: &str) -> bool {
        name.starts_with(&*PROCESS) && !lock(&LIVE).contains(name)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        lock(&LIVE).remove(&self.0);
    }
}

/// The name of a claim that is gone, while the storage may still have it.
pub(crate) struct Unreleased(Arc<str>);

impl Unreleased {
    pub(crate) fn new(ticket: Ticket) -> Self {
        lock(&UNRELEASED).insert(ticket.0.clone());
        Self(ticket.0.clone())
    }

    /// Those of this process.
    pub(crate) fn all() -> Vec<String> {
        lock(&UNRELEASED).iter().map(ToString::to_string).collect()
    }
}

impl Drop for Unreleased {
    fn drop(&mut self) {
        lock(&UNRELEASED).remove(&self.0);
    }
}
