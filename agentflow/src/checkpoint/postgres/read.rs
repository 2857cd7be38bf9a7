//! Reading, in either schema.

use super::{Database, Value, column};
use crate::checkpoint::{
    Entry, Head, Listing, Message, Query, StorageError, Summary, Topic,
    support::{
        Schema,
        bytes::Bytes,
        columns::{Columns, text},
        search::{GRAPHS, Parameter, Search},
        sql::{self, Statement, integer},
        ticket::Unreleased,
    },
};
use std::{collections::BTreeMap, ops::Range, sync::Arc};
use tokio_postgres::{Row, types::Type};

/// The columns of a summary `s`, which come first in a row that has them.
pub(super) const SUMMARY: &str = "s.id, s.graph, s.status, s.since, s.created_at, s.wake_at,
    s.awaits, s.attempts, s.owner, s.ttl, s.label_keys, s.label_values, s.metadata_keys,
    s.metadata_values";

/// The place of the first column after [`SUMMARY`].
pub(super) const REST: usize = 14;

const SUMMARIES: Statement = Statement(
    "(SELECT number, id, graph, status, since, since AS created_at, wake_at,
        CASE WHEN awaits_signal THEN '{0}' ELSE '{}' END::bigint[] AS awaits,
        0::bigint AS attempts, NULL::bytea AS owner, NULL::bigint AS ttl,
        '{}'::bytea[] AS label_keys, '{}'::bytea[] AS label_values,
        '{}'::bytea[] AS metadata_keys, '{}'::bytea[] AS metadata_values
    FROM agentflow_threads)",
    "agentflow_summaries",
);

pub(super) fn listing(row: &Row) -> Result<Listing, StorageError> {
    let awaits: Vec<i64> = column(row, 6)?;
    let columns = Columns {
        graph: column(row, 1)?,
        status: column(row, 2)?,
        since: column(row, 3)?,
        created_at: column(row, 4)?,
        wake_at: column(row, 5)?,
        awaits: awaits.into_iter().map(|topic| Topic(topic.cast_unsigned())).collect(),
        attempts: column::<i64>(row, 7)?.try_into().unwrap_or(u32::MAX),
        owner: column::<Option<_>>(row, 8)?.map(text).transpose()?,
        ttl: column(row, 9)?,
        labels: map(row, 10, text)?,
        metadata: map(row, 12, |bytes| Ok(Bytes(bytes.into())))?,
    };
    columns.into_listing(column(row, 0)?)
}

/// The map whose keys are in the column `index`, and whose values are in the next.
fn map<V>(
    row: &Row,
    index: usize,
    value: impl Fn(Vec<u8>) -> Result<V, StorageError>,
) -> Result<BTreeMap<String, V>, StorageError> {
    let (keys, values): (Vec<_>, Vec<_>) = (column(row, index)?, column(row, index + 1)?);
    keys.into_iter().zip(values).map(|(key, bytes)| Ok((text(key)?, value(bytes)?))).collect()
}

fn entry(row: &Row, index: usize) -> Result<Entry, StorageError> {
    let seq = column::<i64>(row, index)?.cast_unsigned();
    Ok(Entry { seq, bytes: column::<&[u8]>(row, index + 1)?.into() })
}

/// From a summary and the `seq` and `bytes` after it.
pub(super) fn head(row: &Row) -> Result<Head, StorageError> {
    Ok(Head::new(listing(row)?.summary, entry(row, REST)?))
}

impl Database {
    /// Runs the statement that `statement` makes, given the name of the table of summaries.
    async fn select(
        &self,
        statement: impl Fn(&str) -> String,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, StorageError> {
        self.view(|schema| {
            let statement = statement(SUMMARIES.on(schema));
            async move { self.query(&statement, values).await }
        })
        .await
    }

    pub(super) async fn summary(&self, id: &[u8]) -> Result<Option<Summary>, StorageError> {
        let statement = |table: &str| {
            format!("SELECT {SUMMARY} FROM {table} s WHERE id = $1 AND status IS NOT NULL")
        };
        let rows = self.select(statement, &[(&id, Type::BYTEA)]).await?;
        rows.first().map(|row| Ok(listing(row)?.summary)).transpose()
    }

    pub(super) async fn head(&self, id: &[u8]) -> Result<Option<Head>, StorageError> {
        let statement = |table: &str| {
            format!(
                "SELECT {SUMMARY}, last.* FROM {table} s, LATERAL (
                    SELECT seq, bytes FROM agentflow_records WHERE thread = s.number
                    ORDER BY seq DESC LIMIT 1
                ) last WHERE id = $1 AND status IS NOT NULL"
            )
        };
        self.select(statement, &[(&id, Type::BYTEA)]).await?.first().map(head).transpose()
    }

    pub(super) async fn records(
        &self,
        id: &[u8],
        range: Range<u64>,
    ) -> Result<Vec<Entry>, StorageError> {
        let (start, end) = (integer(range.start), integer(range.end));
        let values: [Value<'_>; 3] = [(&id, Type::BYTEA), (&start, Type::INT8), (&end, Type::INT8)];
        let rows = self.view(|schema| self.query(sql::READ.on(schema), &values)).await?;
        rows.iter().map(|row| entry(row, 0)).collect()
    }

    pub(super) async fn newest_records(
        &self,
        id: &[u8],
        range: Range<u64>,
        bytes: usize,
    ) -> Result<Vec<Entry>, StorageError> {
        // It walks back by the lengths alone, which a large value keeps in its row.
        let statement = |table: &str| {
            format!(
                "WITH RECURSIVE walk (thread, seq, total) AS (
                    (SELECT thread, seq, octet_length(bytes)::bigint FROM agentflow_records
                    WHERE thread = (SELECT number FROM {table} s WHERE id = $1)
                        AND seq >= $2 AND seq < $3
                    ORDER BY seq DESC LIMIT 1)
                    UNION ALL
                    SELECT thread, seq - 1, total + size FROM walk, LATERAL (
                        SELECT octet_length(bytes) AS size FROM agentflow_records r
                        WHERE r.thread = walk.thread AND r.seq = walk.seq - 1 LIMIT 1
                    ) older WHERE seq > $2 AND total + size <= $4
                )
                SELECT seq, bytes FROM agentflow_records
                WHERE thread = (SELECT thread FROM walk LIMIT 1)
                    AND seq >= (SELECT min(seq) FROM walk) AND seq < $3
                ORDER BY seq"
            )
        };
        let (start, end, bytes) = (integer(range.start), integer(range.end), integer(bytes));
        let values: [Value<'_>; 4] =
            [(&id, Type::BYTEA), (&start, Type::INT8), (&end, Type::INT8), (&bytes, Type::INT8)];
        self.select(statement, &values).await?.iter().map(|row| entry(row, 0)).collect()
    }

    pub(super) async fn attachment(
        &self,
        thread: &[u8],
        id: u128,
    ) -> Result<Option<Arc<[u8]>>, StorageError> {
        if self.schema().await? == Schema::V1 {
            return Ok(None);
        }
        let id = id.to_be_bytes();
        let values: [Value<'_>; 2] = [(&thread, Type::BYTEA), (&&id[..], Type::BYTEA)];
        let rows = self.query(sql::ATTACHMENT, &values).await?;
        rows.first().map(|row| Ok(column::<&[u8]>(row, 0)?.into())).transpose()
    }

    pub(super) async fn inbox(
        &self,
        id: &[u8],
        topic: Topic,
        limit: usize,
    ) -> Result<Vec<Message>, StorageError> {
        let (number, most) = (topic.0.cast_signed(), integer(limit));
        let values: &[Value<'_>] =
            &[(&id, Type::BYTEA), (&number, Type::INT8), (&most, Type::INT8)];
        self.view(|schema| async move {
            let rows = match schema {
                Schema::V1 => self.query(sql::INBOX_V1, &values[..1]).await?,
                Schema::V2 => self.query(sql::INBOX, values).await?,
            };
            let mut found = rows.iter().map(|row| entry(row, 0)).collect::<Result<Vec<_>, _>>()?;
            found.retain(|it| schema == Schema::V2 || Topic::of_schema_1(&it.bytes) == topic);
            let messages = found.into_iter().map(|it| Message::new(it.seq, topic, it.bytes));
            Ok(messages.take(limit).collect())
        })
        .await
    }

    pub(super) async fn list(&self, query: &Query) -> Result<Vec<Listing>, StorageError> {
        self.view(|schema| self.list_in(schema, query)).await
    }

    async fn list_in(&self, schema: Schema, query: &Query) -> Result<Vec<Listing>, StorageError> {
        let Some(search) = Search::new(query, schema) else {
            // Another process may have migrated the tables, and given threads labels since.
            let is_stale = schema == Schema::V1 && self.schema().await? == Schema::V2;
            return if is_stale { Box::pin(self.list(query)).await } else { Ok(Vec::new()) };
        };
        let [graphs, statuses, dropped] = [1, 2, 3].map(|nth| search.parameters.len() + nth);
        let graphs = match search.graphs {
            Some(_) => format!("unnest(${graphs})"),
            None => format!("({GRAPHS})"),
        };
        let unclaimed = format!(
            "AND (SELECT true FROM agentflow_claims
                WHERE thread = t.id AND expires > now() AND ticket <> ALL (${dropped})) IS NULL"
        );
        let run = search.run(
            "graphs.name",
            "statuses.name",
            if query.unclaimed { &unclaimed } else { "" },
        );
        let (limit, table) = (integer(query.limit), SUMMARIES.on(schema));
        let order = if search.is_descending() { "page.time DESC, page.id DESC" } else { "page.id" };
        let statement = format!(
            "SELECT {SUMMARY} FROM (
                SELECT page.* FROM {graphs} graphs (name), unnest(${statuses}) statuses (name),
                    LATERAL ({run} LIMIT {limit}) page
                ORDER BY {order} LIMIT {limit}
            ) page, LATERAL (SELECT * FROM {table} s WHERE id = page.id LIMIT 1) s ORDER BY {order}"
        );
        let dropped = if query.unclaimed { Unreleased::all() } else { Vec::new() };
        let mut values: Vec<_> = search.parameters.iter().map(value).collect();
        values.push((&search.graphs, Type::TEXT_ARRAY));
        values.push((&search.statuses, Type::TEXT_ARRAY));
        values.push((&dropped, Type::TEXT_ARRAY));
        self.query_without_jit(&statement, &values).await?.iter().map(listing).collect()
    }
}

fn value(parameter: &Parameter) -> Value<'_> {
    match parameter {
        Parameter::Bytes(bytes) => (bytes, Type::BYTEA),
        Parameter::Text(text) => (text, Type::TEXT),
        Parameter::Integer(number) => (number, Type::INT8),
    }
}
