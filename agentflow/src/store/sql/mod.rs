//! The store as one table, in the SQL that SQLite and Postgres both speak.

#[cfg(feature = "postgres")]
pub(super) mod postgres;
#[cfg(feature = "sqlite")]
pub(super) mod sqlite;

use super::backend::{Backend, Expect, Row, Time};
use crate::checkpoint::Pending;
use std::ops::Range;

macro_rules! live {
    ($columns:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM agentflow_store
            WHERE path >= $1 AND path < $2 AND (expires IS NULL OR expires > $3)
            ORDER BY path LIMIT $4"
        )
    };
}

macro_rules! upsert {
    ($condition:literal) => {
        concat!(
            "INSERT INTO agentflow_store AS found (path, value, version, created, updated, expires)
            VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (path) DO UPDATE SET value = $2, version = $3, updated = $5, expires = $6,
                created = CASE WHEN found.expires <= $5 THEN $4 ELSE found.created END ",
            $condition
        )
    };
}

const ROWS: &str = live!("path, value, version, created, updated, expires");
const PATHS: &str = live!("path");
const PUT: &str = upsert!("");
const PUT_IF_ABSENT: &str = upsert!("WHERE found.expires <= $5 OR found.version = $3");
const PUT_IF_UNCHANGED: &str = "
    UPDATE agentflow_store SET value = $2, version = $3, updated = $5, expires = $6
    WHERE path = $1 AND (version = $3 OR version = $4 AND (expires IS NULL OR expires > $5))";
const DELETE: &str = "DELETE FROM agentflow_store WHERE path >= $1 AND path < $2";
// The outer test spares a row that is written again while this statement waits for it.
const SWEEP: &str = "
    DELETE FROM agentflow_store WHERE expires <= $1
        AND path IN (SELECT path FROM agentflow_store WHERE expires <= $1 LIMIT $2)";

/// The table and its index, given the database's name for bytes. The value comes last, so that
/// SQLite need not read through it to reach the other columns.
fn schema(bytes: &str) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS agentflow_store (
            path {bytes} NOT NULL PRIMARY KEY,
            version bigint NOT NULL,
            created bigint NOT NULL,
            updated bigint NOT NULL,
            expires bigint,
            value {bytes} NOT NULL
        );
        CREATE INDEX IF NOT EXISTS agentflow_store_expiry ON agentflow_store (expires)
            WHERE expires IS NOT NULL;"
    )
}

/// A statement's parameter.
pub(super) enum Value {
    Bytes(Vec<u8>),
    Integer(Option<i64>),
}

impl Value {
    fn path(path: &[u8]) -> Self {
        Self::Bytes(path.into())
    }

    fn number(number: impl TryInto<i64>) -> Self {
        Self::Integer(Some(number.try_into().unwrap_or(i64::MAX)))
    }
}

/// Runs this module's statements on one kind of database.
pub(super) trait Driver: Send + Sync + 'static {
    fn rows(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, Vec<Row>>;
    fn paths(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, Vec<Vec<u8>>>;
    /// Gives the number of rows changed, once that is synced.
    fn change(&self, statement: &'static str, values: Vec<Value>) -> Pending<'_, usize>;
}

pub(super) struct Table<D>(D);

fn scan(range: &Range<Vec<u8>>, limit: usize, now: Time) -> Vec<Value> {
    let Range { start, end } = range;
    vec![Value::path(start), Value::path(end), Value::number(now.0), Value::number(limit)]
}

impl<D: Driver> Backend for Table<D> {
    fn rows(&self, range: Range<Vec<u8>>, limit: usize, now: Time) -> Pending<'_, Vec<Row>> {
        self.0.rows(ROWS, scan(&range, limit, now))
    }

    fn paths(&self, range: Range<Vec<u8>>, limit: usize, now: Time) -> Pending<'_, Vec<Vec<u8>>> {
        self.0.paths(PATHS, scan(&range, limit, now))
    }

    fn write<'a>(&'a self, row: &'a Row, expect: Expect) -> Pending<'a, bool> {
        let (statement, fourth) = match expect {
            Expect::Anything => (PUT, row.created.0),
            Expect::Nothing => (PUT_IF_ABSENT, row.created.0),
            Expect::Version(version) => (PUT_IF_UNCHANGED, version),
        };
        let values = vec![
            Value::path(&row.path),
            Value::Bytes(row.value.to_vec()),
            Value::number(row.version),
            Value::number(fourth),
            Value::number(row.updated.0),
            Value::Integer(row.expires.map(|time| time.0)),
        ];
        Box::pin(async move { Ok(self.0.change(statement, values).await? == 1) })
    }

    fn delete(&self, range: Range<Vec<u8>>) -> Pending<'_, ()> {
        let values = vec![Value::path(&range.start), Value::path(&range.end)];
        Box::pin(async move { self.0.change(DELETE, values).await.map(drop) })
    }

    fn sweep(&self, now: Time, limit: usize) -> Pending<'_, usize> {
        self.0.change(SWEEP, vec![Value::number(now.0), Value::number(limit)])
    }
}
