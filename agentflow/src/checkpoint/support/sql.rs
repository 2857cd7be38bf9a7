//! The statements that SQLite and Postgres share.
//!
//! SQLite numbers `$n` in order of first use, so each statement must use them in order.

pub(crate) const VERSION: &str = "SELECT max(version) FROM agentflow_schema";

pub(crate) const INDEXES: &str = "
    CREATE INDEX agentflow_threads_by_status ON agentflow_threads (status, id);
    CREATE INDEX agentflow_threads_waiting ON agentflow_threads (id, wake_at, awaits_signal)
        WHERE wake_at IS NOT NULL OR awaits_signal;";

pub(crate) const LAST: &str = "
    SELECT seq, bytes FROM agentflow_records
    WHERE thread = (SELECT number FROM agentflow_threads WHERE id = $1)
    ORDER BY seq DESC LIMIT 1";

pub(crate) const READ: &str = "
    SELECT seq, bytes FROM agentflow_records
    WHERE thread = (SELECT number FROM agentflow_threads WHERE id = $1) AND seq >= $2 AND seq < $3
    ORDER BY seq";

pub(crate) const POST: &str =
    "INSERT INTO agentflow_inbox (thread, id, bytes) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";

pub(crate) const INBOX: &str =
    "SELECT id, bytes FROM agentflow_inbox WHERE thread = $1 ORDER BY number";

macro_rules! listed {
    ($condition:literal) => {
        concat!(
            "SELECT id, graph, status, since, wake_at, awaits_signal FROM agentflow_threads t ",
            "WHERE ",
            $condition,
        )
    };
}

pub(crate) const SUMMARY: &str = listed!("id = $1 AND status IS NOT NULL");

pub(crate) const LIST_ALL: &str = listed!("id > $1 AND status IS NOT NULL ORDER BY id LIMIT $2");

pub(crate) const LIST_BY_STATUS: &str = listed!("id > $1 AND status = $2 ORDER BY id LIMIT $3");

// The first condition repeats the index's own, so that the planner picks it.
pub(crate) const LIST_DUE: &str = listed!(
    "id > $1 AND (wake_at IS NOT NULL OR awaits_signal) AND (wake_at <= $2
        OR awaits_signal AND EXISTS (SELECT 1 FROM agentflow_inbox WHERE thread = t.id))
    ORDER BY id LIMIT $3"
);

/// A sequence number or a limit as SQL's signed integer. No log is long enough to tell.
pub(crate) fn integer(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
