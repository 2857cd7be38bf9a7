//! Threads in a Postgres database.

mod database;
mod listen;
mod read;
mod schema;
mod tls;
mod write;

pub(crate) use database::{Database, Value, column};

use super::{
    Amendment, Checkpointer, Claimed, Entry, Head, Listing, Message, Pending, Query, StorageError,
    Summary, Topic, Watch,
    support::{
        keeper::Keeper,
        lease::{self, Lease},
        listener::Ear,
    },
};
use std::{fmt, ops::Range, sync::Arc, time::Duration};

/// Keeps threads in Postgres, for runners on any number of machines.
///
/// A step is one round trip. No session state is kept, so PgBouncer works in transaction mode.
/// Clones share their connections.
#[derive(Clone)]
pub struct Postgres {
    pub(crate) database: Database,
    lease: Lease,
    keeper: Arc<Keeper<Database>>,
    ear: Arc<Ear>,
}

impl Postgres {
    /// Connects to `postgres://user:password@host/database`, and creates the tables if need be.
    ///
    /// With `?sslmode=require` or `verify-full`, the server's certificate and name are checked
    /// against the system's roots, or against the PEM file that `sslrootcert` names.
    pub async fn connect(url: &str) -> Result<Self, StorageError> {
        let database = Database::connect(url).await?;
        let keeper = Keeper::new(Database::pool(database.server.clone(), 1)?);
        Ok(Self { database, lease: Lease::DEFAULT, keeper, ear: Arc::default() })
    }

    /// Brings the tables to the newest schema, as the first write would.
    ///
    /// Call it as the role that owns the tables, where the roles that run threads may not alter them.
    pub async fn migrate(&self) -> Result<(), StorageError> {
        self.database.migrate().await
    }

    /// Sets how long a dead runner keeps its thread: 10 s by default, from 0.1 s to a day.
    #[must_use]
    pub fn with_lease(self, lease: Duration) -> Self {
        Self { lease: Lease::new(lease), ..self }
    }

    /// Sets the most connections that this handle and its clones open for reads and writes: 16 by
    /// default. Leases have one more, and so have watches.
    #[must_use]
    pub fn with_max_connections(self, connections: usize) -> Self {
        self.database.resize(connections.max(1));
        self
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Postgres").field("lease", &self.lease).finish_non_exhaustive()
    }
}

impl Checkpointer for Postgres {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
        Box::pin(async move {
            self.database.migrate().await?;
            lease::claim(self.database.clone(), &self.keeper, Some(self.lease), thread).await
        })
    }

    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
        Box::pin(self.database.head(thread.as_bytes()))
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        Box::pin(self.database.summary(thread.as_bytes()))
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        Box::pin(self.database.records(thread.as_bytes(), range))
    }

    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>> {
        Box::pin(self.database.newest_records(thread.as_bytes(), range, bytes))
    }

    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>> {
        Box::pin(self.database.attachment(thread.as_bytes(), id))
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        Box::pin(self.database.post(thread.as_bytes(), message))
    }

    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>> {
        Box::pin(self.database.inbox(thread.as_bytes(), topic, limit))
    }

    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>> {
        Box::pin(self.database.amend(thread.as_bytes(), change))
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        Box::pin(self.database.list(query))
    }

    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        Box::pin(async move { Ok(self.ear.watch(&self.database.server, thread)) })
    }
}
