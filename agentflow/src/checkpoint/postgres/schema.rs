//! Creating the tables, and the migration from schema 1.

use super::{
    Value, column,
    database::{SETUP_LOCK, classify},
};
use crate::checkpoint::{
    StorageError, Topic,
    support::{Schema, failure, sql},
};
use tokio_postgres::{Client, error::SqlState, types::Type};

const TABLES: &str = include_str!("tables.sql");
const FUNCTIONS: &str = concat!(include_str!("claims.sql"), include_str!("writes.sql"));

/// The script that sets up an empty database.
pub(super) fn script() -> String {
    [include_str!("base.sql"), TABLES, sql::INDEXES, FUNCTIONS].concat()
}

// Everyone waits while the tables are locked, or while a lock on them is waited for. So the
// migration gives way to a long reader, and the server ends it if this process stalls.
const LOCK: &str = "
    SET LOCAL lock_timeout = '5s';
    SELECT set_config('search_path', relnamespace::regnamespace::text, true)
    FROM pg_class WHERE oid = 'agentflow_schema'::regclass;
    LOCK agentflow_threads, agentflow_inbox;";

const NEXT_MESSAGES: &str = "
    SELECT thread, id, bytes FROM agentflow_inbox WHERE (thread, id) > ($1, $2)
    ORDER BY thread, id LIMIT 256";

const COPY_MESSAGES: &str = "
    INSERT INTO agentflow_messages SELECT number, thread, id, topic, bytes
    FROM agentflow_inbox JOIN unnest($1, $2, $3) AS given (thread, id, topic) USING (thread, id)";

/// Brings the database to schema 2, in one transaction, on a connection that is closed afterwards.
pub(super) async fn migrate(client: &Client) -> Result<(), StorageError> {
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL statement_timeout = 0;
        SET LOCAL idle_in_transaction_session_timeout = '60s';
        SELECT pg_advisory_xact_lock({SETUP_LOCK})"
    );
    client.batch_execute(&begin).await.map_err(explain)?;
    let version = client.query_typed_one(sql::VERSION, &[]).await.map_err(explain)?;
    if Schema::numbered(column(&version, 0)?)? == Schema::V1 {
        client.batch_execute(&[LOCK, TABLES].concat()).await.map_err(explain)?;
        copy_messages(client).await?;
        let rest = [include_str!("migrate.sql"), sql::INDEXES, FUNCTIONS].concat();
        client.batch_execute(&rest).await.map_err(explain)?;
        let analyze = "ANALYZE agentflow_summaries, agentflow_index, agentflow_messages";
        client.batch_execute(analyze).await.map_err(explain)?;
    }
    client.batch_execute("SELECT agentflow_sync(); COMMIT").await.map_err(explain)
}

async fn copy_messages(client: &Client) -> Result<(), StorageError> {
    let (mut thread, mut id) = (Vec::<u8>::new(), 0_i64);
    loop {
        let after: [Value<'_>; 2] = [(&thread, Type::BYTEA), (&id, Type::INT8)];
        let rows = client.query_typed(NEXT_MESSAGES, &after).await.map_err(explain)?;
        let Some(last) = rows.last() else { return Ok(()) };
        let (mut threads, mut ids, mut topics) =
            (Vec::<&[u8]>::new(), Vec::<i64>::new(), Vec::new());
        for row in &rows {
            threads.push(column(row, 0)?);
            ids.push(column(row, 1)?);
            topics.push(Topic::of_schema_1(column(row, 2)?).0.cast_signed());
        }
        let values: [Value<'_>; 3] =
            [(&threads, Type::BYTEA_ARRAY), (&ids, Type::INT8_ARRAY), (&topics, Type::INT8_ARRAY)];
        client.query_typed(COPY_MESSAGES, &values).await.map_err(explain)?;
        (thread, id) = (column(last, 0)?, column(last, 1)?);
    }
}

fn explain(error: tokio_postgres::Error) -> StorageError {
    match error.as_db_error().filter(|it| *it.code() == SqlState::INSUFFICIENT_PRIVILEGE) {
        Some(refusal) => failure(format!(
            "Postgres: the tables must be migrated to schema version 2 before anything is written, \
             and this role may not do that ({}); connect once as the role that owns them, and call \
             `Postgres::migrate`",
            refusal.message()
        )),
        None => classify(error),
    }
}
