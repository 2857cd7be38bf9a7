//! The pool of connections, the schema, and what errors mean.

use super::tls;
use crate::{
    checkpoint::{
        StorageError, StorageErrorKind,
        support::{SCHEMA_VERSION, blocking, check_schema, explain, failure, sql, transient},
    },
    plumbing::causes,
};
use deadpool_postgres::{Manager, Object, Pool, PoolError, Runtime};
use std::{io, time::Duration};
use tokio_postgres::{
    Config, Row,
    types::{FromSql, FromSqlOwned, ToSql, Type},
};

const MAX_CONNECTIONS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

/// The advisory lock that keeps two processes from creating tables at once: "agentflo".
const SETUP_LOCK: i64 = 0x6167_656e_7466_6c6f;

/// A parameter, with the type that spares a round trip to ask for it.
pub(crate) type Value<'a> = (&'a (dyn ToSql + Sync), Type);

#[derive(Clone)]
pub(crate) struct Database {
    pool: Pool,
}

impl Database {
    pub(super) async fn connect(url: &str) -> Result<Self, StorageError> {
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
        let manager = blocking(move || {
            let connector = tls::connector(&mut config, trust)?;
            Ok(Manager::new(config, connector))
        });
        let pool = Pool::builder(manager.await?)
            .max_size(MAX_CONNECTIONS)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(timeout.saturating_mul(hosts)))
            .build()
            .map_err(|error| explain("Postgres", &error, false))?;
        let database = Self { pool };
        let schema = format!(
            "{}{} INSERT INTO agentflow_schema VALUES ({SCHEMA_VERSION});",
            include_str!("schema.sql"),
            sql::INDEXES
        );
        database.create_once("agentflow_schema", &schema).await?;
        check_schema(database.scalar(sql::VERSION, &[]).await?)?;
        Ok(database)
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
        self.connection().await?.batch_execute(&guarded).await.map_err(classify)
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
        let connection = self.connection().await?;
        let answer =
            tokio::time::timeout(STATEMENT_TIMEOUT, connection.query_typed(statement, values));
        let result = match answer.await {
            Ok(result) => result.map_err(classify),
            Err(_) => Err(transient(format!("Postgres: no answer in {STATEMENT_TIMEOUT:?}"))),
        };
        if result.as_ref().is_err_and(|error| error.kind() == StorageErrorKind::Transient) {
            // It may be stuck, or lead to a server that is no longer the primary.
            drop(Object::take(connection));
        }
        result
    }

    pub(crate) async fn scalar<T: FromSqlOwned>(
        &self,
        statement: &str,
        values: &[Value<'_>],
    ) -> Result<T, StorageError> {
        let rows = self.query(statement, values).await?;
        column(rows.first().ok_or_else(|| failure("Postgres: a query gave no row"))?, 0)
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

fn classify(error: tokio_postgres::Error) -> StorageError {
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
