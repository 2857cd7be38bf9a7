//! The connections, and what errors mean.

use super::{schema, tls};
use crate::{
    checkpoint::{
        StorageError, StorageErrorKind,
        support::{Schema, background, blocking, explain, failure, sql, transient},
    },
    plumbing::causes,
};
use deadpool_postgres::{Manager, Object, Pool, PoolError, Runtime};
use futures_util::future::{join3, select};
use std::{
    future::poll_fn,
    io,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};
use tokio::{sync::Mutex, time::timeout};
use tokio_postgres::{
    AsyncMessage, Client, Config, Row,
    types::{FromSql, FromSqlOwned, ToSql, Type},
};
use tokio_postgres_rustls::MakeRustlsConnect;

const MAX_CONNECTIONS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const POOL_TIMEOUT: Duration = Duration::from_secs(20);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// The advisory lock that keeps two processes from changing the tables at once: "agentflo".
pub(super) const SETUP_LOCK: i64 = 0x6167_656e_7466_6c6f;

/// A parameter, with the type that spares a round trip to ask for it.
pub(crate) type Value<'a> = (&'a (dyn ToSql + Sync), Type);

/// How to reach the database, and what is known of it.
pub(super) struct Server {
    config: Config,
    tls: MakeRustlsConnect,
    /// For all of its hosts together.
    connect_timeout: Duration,
    is_migrated: AtomicBool,
    migrating: Arc<Mutex<()>>,
}

impl Server {
    async fn at(url: &str) -> Result<Self, StorageError> {
        let (url, trust) = tls::split_url(url);
        let mut config = parse(&url)?;
        if config.get_application_name().is_none() {
            config.application_name("agentflow");
        }
        // The system's defaults take from minutes to hours to notice a server that has vanished.
        if config.get_keepalives_interval().is_none() {
            config
                .keepalives_idle(Duration::from_secs(5))
                .keepalives_interval(Duration::from_secs(2));
        }
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(CONNECT_TIMEOUT);
        }
        let timeout = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let hosts = u32::try_from(config.get_hosts().len().max(1)).unwrap_or(u32::MAX);
        config.connect_timeout(timeout);
        blocking(move || {
            Ok(Self {
                tls: tls::connector(&mut config, trust)?,
                config,
                connect_timeout: timeout.saturating_mul(hosts),
                is_migrated: AtomicBool::new(false),
                migrating: Arc::default(),
            })
        })
        .await
    }

    /// Does `work` on a connection of its own, and gives `heard` each notice's channel and payload.
    pub(super) async fn session<T, F: Future<Output = Result<T, StorageError>>>(
        &self,
        heard: impl Fn(&str, &str),
        work: impl FnOnce(Client) -> F,
    ) -> Result<T, StorageError> {
        let connected = timeout(self.connect_timeout, self.config.connect(self.tls.clone())).await;
        let (client, mut connection) =
            connected.map_err(|_| no_answer(self.connect_timeout))?.map_err(classify)?;
        let served = async {
            while let Some(message) = poll_fn(|waker| connection.poll_message(waker)).await {
                if let AsyncMessage::Notification(notice) = message.map_err(classify)? {
                    heard(notice.channel(), notice.payload());
                }
            }
            Err(transient("Postgres: the connection was closed"))
        };
        select(pin!(work(client)), pin!(served)).await.factor_first().0
    }
}

fn no_answer(wait: Duration) -> StorageError {
    transient(format!("Postgres: no answer in {wait:?}"))
}

/// A pool of connections.
#[derive(Clone)]
pub(crate) struct Database {
    pub(super) server: Arc<Server>,
    pool: Pool,
}

/// A connection that is closed when dropped, since a request on it may never be answered.
struct InUse(Option<Object>);

impl Drop for InUse {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl Database {
    pub(super) async fn connect(url: &str) -> Result<Self, StorageError> {
        let database = Self::pool(Arc::new(Server::at(url).await?), MAX_CONNECTIONS)?;
        database.create_once("agentflow_schema", &schema::script()).await?;
        database.schema().await?;
        Ok(database)
    }

    /// A pool that connects when it is first used, and is then served by that caller's runtime.
    pub(super) fn pool(server: Arc<Server>, connections: usize) -> Result<Self, StorageError> {
        let pool = Pool::builder(Manager::new(server.config.clone(), server.tls.clone()))
            .max_size(connections)
            .runtime(Runtime::Tokio1)
            .wait_timeout(Some(POOL_TIMEOUT))
            .create_timeout(Some(server.connect_timeout))
            .build()
            .map_err(|error| explain("Postgres", &error, false))?;
        Ok(Self { server, pool })
    }

    /// The schema as it is now.
    pub(super) async fn schema(&self) -> Result<Schema, StorageError> {
        if self.server.is_migrated.load(Ordering::Acquire) {
            return Ok(Schema::V2);
        }
        let schema = Schema::numbered(self.scalar(sql::VERSION, &[]).await?)?;
        self.server.is_migrated.fetch_or(schema == Schema::V2, Ordering::Release);
        Ok(schema)
    }

    /// Reads in the words of the schema. Those of schema 1 fail once its tables are gone.
    pub(super) async fn view<T, F: Future<Output = Result<T, StorageError>>>(
        &self,
        read: impl Fn(Schema) -> F,
    ) -> Result<T, StorageError> {
        if !self.server.is_migrated.load(Ordering::Acquire) {
            match read(Schema::V1).await {
                Err(error)
                    if error.kind() == StorageErrorKind::Other
                        && self.schema().await? == Schema::V2 => {}
                result => return result,
            }
        }
        read(Schema::V2).await
    }

    /// Brings the tables to schema 2. That may take long, so it goes on if this call is dropped.
    pub(super) async fn migrate(&self) -> Result<(), StorageError> {
        if self.server.is_migrated.load(Ordering::Acquire) {
            return Ok(());
        }
        let alone = self.server.migrating.clone().lock_owned().await;
        if self.schema().await? == Schema::V2 {
            return Ok(());
        }
        let server = self.server.clone();
        let migration = background::spawn(async move {
            let _alone = alone;
            let work = server.session(|_, _| (), async |client| schema::migrate(&client).await);
            timeout(MIGRATION_TIMEOUT, work).await.map_err(|_| no_answer(MIGRATION_TIMEOUT))??;
            server.is_migrated.store(true, Ordering::Release);
            Ok(())
        });
        migration.await.map_err(|error| explain("Postgres", &error, false))?
    }

    /// Runs `script` unless `table` exists. Where it does, no right to create tables is needed.
    pub(crate) async fn create_once(
        &self,
        table: &'static str,
        script: &str,
    ) -> Result<(), StorageError> {
        // Unlike `to_regclass`, this sees a table that was committed while we awaited the lock.
        let exists = format!(
            "EXISTS (SELECT FROM pg_tables WHERE tablename = '{table}'
                AND schemaname = ANY (current_schemas(false)))"
        );
        if self.scalar(&format!("SELECT {exists}"), &[]).await? {
            return Ok(());
        }
        let guarded = format!(
            "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
            SELECT pg_advisory_xact_lock({SETUP_LOCK});
            DO $setup$ BEGIN IF NOT {exists} THEN {script} END IF; END $setup$"
        );
        self.request(async |client| client.batch_execute(&guarded).await).await
    }

    pub(super) fn resize(&self, connections: usize) {
        self.pool.resize(connections);
    }

    /// Runs one statement, as its own transaction, in one round trip.
    pub(crate) async fn query(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, StorageError> {
        self.request(async |client| client.query_typed(statement, values).await).await
    }

    /// The same for a statement whose cost the planner overrates. It would spend a hundred times
    /// longer on compiling it than on running it.
    pub(super) async fn query_without_jit(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, StorageError> {
        self.request(async |client| {
            // Each is sent when it is first polled, so they go in order and in one round trip.
            let (began, rows, ended) = join3(
                client.batch_execute("BEGIN; SET LOCAL jit = off"),
                client.query_typed(statement, values),
                client.batch_execute("COMMIT"),
            )
            .await;
            began.and(rows).and_then(|rows| ended.map(|()| rows))
        })
        .await
    }

    async fn request<T>(
        &self,
        send: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, StorageError> {
        let mut connection = InUse(None);
        let request = send(connection.0.insert(self.connection().await?));
        let result = match timeout(STATEMENT_TIMEOUT, request).await {
            Ok(result) => result.map_err(classify),
            Err(_) => Err(no_answer(STATEMENT_TIMEOUT)),
        };
        // After such a failure it may be stuck, or lead to a server that is no longer the primary.
        if !result.as_ref().is_err_and(|error| error.kind() == StorageErrorKind::Transient) {
            connection.0 = None;
        }
        result
    }

    pub(super) async fn row(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<Row, StorageError> {
        self.query(statement, values)
            .await?
            .pop()
            .ok_or_else(|| failure("Postgres: a query gave no row"))
    }

    pub(crate) async fn scalar<T: FromSqlOwned>(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<T, StorageError> {
        column(&self.row(statement, values).await?, 0)
    }

    async fn connection(&self) -> Result<Object, StorageError> {
        self.pool.get().await.map_err(|error| match error {
            PoolError::Backend(error) => classify(error),
            error => explain("Postgres", &error, matches!(error, PoolError::Timeout(_))),
        })
    }
}

pub(crate) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, StorageError> {
    row.try_get(index).map_err(classify)
}

fn parse(url: &str) -> Result<Config, StorageError> {
    url.parse().map_err(|error: tokio_postgres::Error| {
        // The parser's other complaints quote the text, which may be part of a password.
        let mut reasons = causes(&error).map(ToString::to_string);
        let reason = reasons.find(|reason| reason.starts_with("invalid value for option"));
        let expected = "expected postgres://user:password@host/database, with known options";
        failure(format!("Postgres: invalid URL: {}", reason.as_deref().unwrap_or(expected)))
    })
}

pub(super) fn classify(error: tokio_postgres::Error) -> StorageError {
    let Some(reported) = error.as_db_error() else {
        // TLS reports a refused certificate as invalid data.
        let mut failures = causes(&error).filter_map(|cause| cause.downcast_ref::<io::Error>());
        let network = failures.any(|failure| failure.kind() != io::ErrorKind::InvalidData);
        return explain("Postgres", &error, network || error.is_closed());
    };
    let may_pass = match reported.code().code() {
        "AF001" => return StorageErrorKind::Lost.into(),
        // A retry met its own first try; a read-only standby; too many connections; a lock timeout.
        "23505" | "25006" | "53300" | "55P03" => true,
        // A lost connection; a serialization failure or deadlock; a shutdown or a cancellation.
        code => ["08", "40", "57"].iter().any(|class| code.starts_with(class)),
    };
    // The detail is left out, since it can quote a row.
    let kind = if may_pass { StorageErrorKind::Transient } else { StorageErrorKind::Other };
    StorageError::new(kind, format!("Postgres: {}", reported.message()))
}
