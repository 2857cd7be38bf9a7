//! Memory that outlives a thread: values under a namespace and a key.
//!
//! ```
//! use agentflow::store::Store;
//!
//! # #[tokio::main] async fn main() -> Result<(), agentflow::Error> {
//! let store = Store::memory();
//! let ada = store.namespace(["users", "ada"]);
//! ada.put("tone", "brief").await?;
//! assert_eq!(ada.get::<String>("tone").await?.as_deref(), Some("brief"));
//!
//! let page = store.namespace(["users"]).page(None, 10).await?;
//! assert_eq!(page.items[0].namespace, ["users", "ada"]);
//! # Ok(()) }
//! ```

pub mod backend;
mod cache;
mod item;
mod listing;
mod memory;
mod namespace;
mod path;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;

pub use item::Item;
pub use listing::{Cursor, Page};
pub use namespace::Namespace;

use crate::{Error, checkpoint::with_retries};
use backend::{Backend, Time};
use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

/// The most parts in a namespace.
pub const MAX_DEPTH: usize = 32;

/// The most bytes in a namespace's parts and a key together.
pub const MAX_PATH_BYTES: usize = 1024;

/// The most bytes in one encoded value.
pub const MAX_VALUE_BYTES: usize = 16 << 20;

/// The most items in one [`Page`].
pub const MAX_PAGE_ITEMS: usize = 1000;

/// Sweeps remove more than the writes between them add, so expired items cannot pile up.
const WRITES_PER_SWEEP: usize = 64;
const SWEEP_BATCH: usize = 4 * WRITES_PER_SWEEP;

/// Values that any thread can read and write. Put one in a graph's deps; clones share their items.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    backend: Box<dyn Backend>,
    expiring_writes: AtomicUsize,
    in_flight: cache::InFlight,
}

impl Store {
    /// A store on a back end of your own.
    pub fn new(backend: impl Backend) -> Self {
        let (expiring_writes, in_flight) = Default::default();
        Self(Arc::new(Shared { backend: Box::new(backend), expiring_writes, in_flight }))
    }

    /// An empty store that lasts until its last clone is dropped.
    pub fn memory() -> Self {
        Self::new(memory::Memory::default())
    }

    /// The store in a checkpointer's file, on its connections. Creates its table if need be.
    #[cfg(feature = "sqlite")]
    pub async fn sqlite(checkpointer: &crate::checkpoint::Sqlite) -> Result<Self, Error> {
        Ok(Self::new(with_retries(|| sql::sqlite::open(checkpointer)).await?))
    }

    /// The store in a checkpointer's database, on its connections. Creates its table if need be.
    #[cfg(feature = "postgres")]
    pub async fn postgres(checkpointer: &crate::checkpoint::Postgres) -> Result<Self, Error> {
        Ok(Self::new(with_retries(|| sql::postgres::open(checkpointer)).await?))
    }

    /// The namespace with these parts, which may be any strings. Costs no call to the back end.
    pub fn namespace(&self, parts: impl IntoIterator<Item = impl AsRef<str>>) -> Namespace {
        self.root().nested(parts)
    }

    /// The namespace with no parts, which every other is under.
    pub fn root(&self) -> Namespace {
        Namespace::root(self.clone())
    }

    /// Frees the space of all expired items, and says how many there were.
    ///
    /// No read sees an expired item, and writes that expire do this as they go.
    pub async fn sweep(&self) -> Result<usize, Error> {
        let (now, mut total) = (Time::now(), 0);
        loop {
            let removed = with_retries(|| self.backend().sweep(now, SWEEP_BATCH)).await?;
            total += removed;
            if removed < SWEEP_BATCH {
                return Ok(total);
            }
        }
    }

    async fn sweep_now_and_then(&self) {
        if self.0.expiring_writes.fetch_add(1, Ordering::Relaxed).is_multiple_of(WRITES_PER_SWEEP) {
            // The write does not depend on this, and the next sweep makes up for it.
            let _ = self.backend().sweep(Time::now(), SWEEP_BATCH).await;
        }
    }

    /// Its back end, as for testing one. What is written through that is not checked.
    pub fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
