//! The statements that SQLite and Postgres share.
//!
//! SQLite numbers `$n` in order of first use, so each statement must use them in order.

use super::Schema;

pub(crate) const VERSION: &str = "SELECT max(version) FROM agentflow_schema";

/// The key of the row in `agentflow_index` that every thread has. No label's key is these bytes,
/// or those of [`OWNER`], since they are not UTF-8.
pub(crate) const EVERY: &[u8] = b"\xfe";

/// The key of the row that has a thread's owner as its value.
pub(crate) const OWNER: &[u8] = b"\xff";

// The conditions of the first three always hold. A query repeats one of them, which leaves the
// planner no other index to choose, however wrong its estimates are.
pub(crate) const INDEXES: &str = "
    CREATE INDEX agentflow_index_by_id ON agentflow_index (key, value, graph, status, id)
        WHERE id IS NOT NULL;
    CREATE INDEX agentflow_index_by_creation
        ON agentflow_index (key, value, graph, status, created_at, id) WHERE created_at IS NOT NULL;
    CREATE INDEX agentflow_index_by_change
        ON agentflow_index (key, value, graph, status, since, id) WHERE since IS NOT NULL;
    CREATE INDEX agentflow_summaries_due ON agentflow_summaries (graph, status, due_at, id)
        WHERE due_at IS NOT NULL;
    CREATE INDEX agentflow_summaries_expiring ON agentflow_summaries (graph, status, expires_at, id)
        WHERE expires_at IS NOT NULL;";

/// A statement in the words of each schema.
#[derive(Clone, Copy)]
pub(crate) struct Statement(pub(crate) &'static str, pub(crate) &'static str);

impl Statement {
    pub(crate) fn on(self, schema: Schema) -> &'static str {
        match schema {
            Schema::V1 => self.0,
            Schema::V2 => self.1,
        }
    }
}

/// A statement that differs only in the name of the table of threads, which goes between its parts.
macro_rules! on_threads {
    ($before:literal, $after:literal) => {
        $crate::checkpoint::support::sql::Statement(
            concat!($before, " agentflow_threads ", $after),
            concat!($before, " agentflow_summaries ", $after),
        )
    };
}
#[allow(unused_imports, reason = "only SQLite uses it elsewhere")]
pub(crate) use on_threads;

pub(crate) const READ: Statement = on_threads!(
    "SELECT seq, bytes FROM agentflow_records WHERE thread = (SELECT number FROM",
    "WHERE id = $1) AND seq >= $2 AND seq < $3 ORDER BY seq"
);

pub(crate) const ATTACHMENT: &str = "
    SELECT bytes FROM agentflow_attachments
    WHERE thread = (SELECT number FROM agentflow_summaries WHERE id = $1) AND id = $2";

pub(crate) const INBOX: &str = "
    SELECT id, bytes FROM agentflow_messages WHERE thread = $1 AND topic = $2
    ORDER BY number LIMIT $3";

pub(crate) const INBOX_V1: &str =
    "SELECT id, bytes FROM agentflow_inbox WHERE thread = $1 ORDER BY number";

/// A sequence number or a limit as SQL's signed integer. No log is long enough to tell.
pub(crate) fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
