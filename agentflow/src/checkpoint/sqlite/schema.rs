//! The tables, and the migration from schema 1.

use super::Failure;
use crate::checkpoint::{
    Topic,
    support::{Schema, sql},
};
use rusqlite::Connection;

// Records are in a rowid table, whose pages hold rows of up to 4 KB whole, and which grows at one
// end however many threads write.
const TABLES_OF_BOTH: &str = "
    CREATE TABLE agentflow_schema (version INTEGER NOT NULL);
    INSERT INTO agentflow_schema VALUES (2);
    CREATE TABLE agentflow_records (
        thread INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        bytes BLOB NOT NULL,
        UNIQUE (thread, seq)
    );
    CREATE TABLE agentflow_claims (
        thread BLOB PRIMARY KEY,
        ticket TEXT NOT NULL,
        runner TEXT NOT NULL
    ) WITHOUT ROWID;";

// `awaits`, `labels` and `metadata` are MessagePack, or null if they are empty.
const TABLES: &str = "
    CREATE TABLE agentflow_summaries (
        number INTEGER PRIMARY KEY,
        id BLOB NOT NULL UNIQUE,
        graph TEXT,
        status TEXT,
        since INTEGER,
        created_at INTEGER,
        wake_at INTEGER,
        due_at INTEGER,
        expires_at INTEGER,
        attempts INTEGER NOT NULL DEFAULT 0,
        ttl INTEGER,
        owner TEXT,
        awaits BLOB,
        labels BLOB,
        metadata BLOB
    );
    CREATE TABLE agentflow_index (
        number INTEGER NOT NULL,
        key BLOB NOT NULL,
        value BLOB NOT NULL,
        graph TEXT,
        status TEXT,
        id BLOB,
        created_at INTEGER,
        since INTEGER,
        PRIMARY KEY (number, key)
    ) WITHOUT ROWID;
    CREATE TABLE agentflow_messages (
        number INTEGER PRIMARY KEY,
        thread BLOB NOT NULL,
        id INTEGER NOT NULL,
        topic INTEGER NOT NULL,
        bytes BLOB NOT NULL,
        UNIQUE (thread, id)
    );
    CREATE INDEX agentflow_messages_by_topic ON agentflow_messages (thread, topic, number);
    CREATE TABLE agentflow_attachments (
        thread INTEGER NOT NULL,
        id BLOB NOT NULL,
        bytes BLOB NOT NULL,
        UNIQUE (thread, id)
    );
    ALTER TABLE agentflow_claims ADD COLUMN version INTEGER;";

// `x'9100'` is a list of `Topic::ANY_SIGNAL`, and `x'fe'` is `sql::EVERY`.
const COPY_THREADS: &str = "
    INSERT INTO agentflow_summaries
        (number, id, graph, status, since, created_at, wake_at, due_at, awaits)
    SELECT number, id, graph, status, since, since, wake_at,
        CASE WHEN awaits_signal AND EXISTS (SELECT 1 FROM agentflow_inbox WHERE thread = t.id)
            THEN -9223372036854775808 ELSE wake_at END,
        CASE WHEN awaits_signal THEN x'9100' END
    FROM agentflow_threads t;
    INSERT INTO agentflow_index
    SELECT number, x'fe', x'fe', graph, status, id, since, since FROM agentflow_threads
    WHERE status IS NOT NULL;";

const COPY_MESSAGE: &str = "
    INSERT INTO agentflow_messages SELECT number, thread, id, $1, bytes FROM agentflow_inbox
    WHERE number = $2";

// Every write of schema 1 needs one of these tables, but for taking a claim and giving one up. So
// a runner that holds a claim keeps it until its next write fails, and then lets it go.
const RETIRE: &str = "
    DROP TABLE agentflow_threads;
    DROP TABLE agentflow_inbox;
    CREATE TRIGGER agentflow_refuse_schema_1 BEFORE INSERT ON agentflow_claims
    WHEN NEW.version IS NULL BEGIN
        SELECT RAISE(ABORT, 'the storage has been migrated to schema version 2; upgrade agentflow');
    END;
    UPDATE agentflow_schema SET version = 2;";

/// The file's schema, unless it has none of our tables.
pub(super) fn find(connection: &Connection) -> Result<Option<Schema>, Failure> {
    let mut find =
        connection.prepare("SELECT 1 FROM sqlite_master WHERE name = 'agentflow_schema'")?;
    find.exists([])?.then(|| version(connection)).transpose()
}

pub(super) fn version(connection: &Connection) -> Result<Schema, Failure> {
    let number = connection.prepare_cached(sql::VERSION)?.query_row([], |row| row.get(0))?;
    Ok(Schema::numbered(number)?)
}

pub(super) fn create(transaction: &Connection) -> Result<(), Failure> {
    Ok(transaction.execute_batch(&[TABLES_OF_BOTH, TABLES, sql::INDEXES].concat())?)
}

pub(super) fn migrate(transaction: &Connection) -> Result<(), Failure> {
    if version(transaction)? == Schema::V2 {
        return Ok(());
    }
    transaction.execute_batch(&[TABLES, COPY_THREADS].concat())?;
    copy_messages(transaction)?;
    Ok(transaction.execute_batch(&[sql::INDEXES, RETIRE].concat())?)
}

fn copy_messages(transaction: &Connection) -> rusqlite::Result<()> {
    let mut copy = transaction.prepare(COPY_MESSAGE)?;
    let mut select = transaction.prepare("SELECT number, bytes FROM agentflow_inbox")?;
    let mut messages = select.query([])?;
    while let Some(message) = messages.next()? {
        let Topic(topic) = Topic::of_schema_1(message.get_ref(1)?.as_bytes()?);
        copy.execute((topic.cast_signed(), message.get::<_, i64>(0)?))?;
    }
    Ok(())
}
