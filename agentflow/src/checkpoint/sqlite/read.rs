//! What is read within one transaction, in either schema.

use super::Failure;
use crate::checkpoint::{
    Entry, Head, Listing, Message, Query, Summary, Topic,
    budget::Budget,
    support::{
        Schema,
        columns::{Columns, ColumnsV1},
        failure,
        presence::Presence,
        search::{GRAPHS, Parameter, Search},
        sql::{self, Statement, integer, on_threads},
        ticket::Ticket,
    },
};
use rusqlite::{Connection, OptionalExtension, Params, Row, params_from_iter, types::Value};
use serde::de::DeserializeOwned;
use std::{collections::HashMap, ops::Range, sync::Arc};

const SUMMARY: Statement = Statement(
    "SELECT graph, status, since, wake_at, awaits_signal FROM agentflow_threads
    WHERE id = $1 AND status IS NOT NULL",
    "SELECT graph, status, since, created_at, wake_at, attempts, ttl, owner, awaits, labels, metadata
    FROM agentflow_summaries WHERE id = $1 AND status IS NOT NULL",
);
const LAST: Statement = on_threads!(
    "SELECT seq, bytes FROM agentflow_records WHERE thread = (SELECT number FROM",
    "WHERE id = $1) ORDER BY seq DESC LIMIT 1"
);
// SQLite takes the length of a blob from its header.
const SIZES: Statement = on_threads!(
    "SELECT seq, length(bytes) FROM agentflow_records WHERE thread = (SELECT number FROM",
    "WHERE id = $1) AND seq >= $2 AND seq < $3 ORDER BY seq DESC"
);
const HOLDER: &str = "SELECT ticket, runner FROM agentflow_claims WHERE thread = $1";

pub(super) fn columns(
    connection: &Connection,
    schema: Schema,
    id: &[u8],
) -> Result<Option<Columns>, Failure> {
    let mut statement = connection.prepare_cached(SUMMARY.on(schema))?;
    let mut rows = statement.query([id])?;
    let Some(row) = rows.next()? else { return Ok(None) };
    if schema == Schema::V1 {
        let (graph, status, since, wake_at, awaits_signal) = row.try_into()?;
        return Ok(Some(ColumnsV1 { graph, status, since, wake_at, awaits_signal }.into()));
    }
    let (graph, status, since, created_at, wake_at, attempts, ttl, owner) = row.try_into()?;
    let (awaits, labels, metadata) = (unpack(row, 8)?, unpack(row, 9)?, unpack(row, 10)?);
    Ok(Some(Columns {
        graph,
        status,
        since,
        created_at,
        wake_at,
        awaits,
        attempts,
        owner,
        labels,
        metadata,
        ttl,
    }))
}

pub(super) fn unpack<T: Default + DeserializeOwned>(
    row: &Row<'_>,
    index: usize,
) -> Result<T, Failure> {
    let bytes = row.get_ref(index)?.as_bytes_or_null().map_err(rusqlite::Error::from)?;
    let value = bytes.map(rmp_serde::from_slice).transpose();
    Ok(value.map_err(|_| failure("SQLite: a stored summary is damaged"))?.unwrap_or_default())
}

pub(super) fn summary(
    connection: &Connection,
    schema: Schema,
    id: &[u8],
) -> Result<Option<Summary>, Failure> {
    let found = columns(connection, schema, id)?;
    Ok(found.map(|it| it.into_summary(&String::from_utf8_lossy(id))).transpose()?)
}

pub(super) fn head(
    connection: &Connection,
    schema: Schema,
    id: &[u8],
) -> Result<Option<Head>, Failure> {
    let Some(summary) = summary(connection, schema, id)? else { return Ok(None) };
    let last = rows(connection, LAST.on(schema), [id], entry)?.pop();
    Ok(last.map(|last| Head::new(summary, last)))
}

pub(super) fn records(
    connection: &Connection,
    schema: Schema,
    id: &[u8],
    range: Range<u64>,
) -> Result<Vec<Entry>, Failure> {
    rows(connection, sql::READ.on(schema), (id, integer(range.start), integer(range.end)), entry)
}

pub(super) fn newest_records(
    connection: &Connection,
    schema: Schema,
    id: &[u8],
    range: Range<u64>,
    bytes: usize,
) -> Result<Vec<Entry>, Failure> {
    let mut statement = connection.prepare_cached(SIZES.on(schema))?;
    let mut sizes = statement.query((id, integer(range.start), integer(range.end)))?;
    let (mut start, mut budget) = (range.end, Budget::new(bytes));
    while let Some(row) = sizes.next()?
        && budget.take(row.get::<_, u32>(1)? as usize)
    {
        start = row.get::<_, i64>(0)?.cast_unsigned();
    }
    records(connection, schema, id, start..range.end)
}

pub(super) fn attachment(
    connection: &Connection,
    schema: Schema,
    thread: &[u8],
    id: u128,
) -> Result<Option<Arc<[u8]>>, Failure> {
    if schema == Schema::V1 {
        return Ok(None);
    }
    let bytes = |row: &Row<'_>| Ok(row.get_ref(0)?.as_bytes()?.into());
    Ok(rows(connection, sql::ATTACHMENT, (thread, id.to_be_bytes()), bytes)?.pop())
}

pub(super) fn inbox(
    connection: &Connection,
    schema: Schema,
    id: &[u8],
    topic: Topic,
    limit: usize,
) -> Result<Vec<Message>, Failure> {
    let message = |row: &Row<'_>| entry(row).map(|it| Message::new(it.seq, topic, it.bytes));
    if schema == Schema::V2 {
        return rows(connection, sql::INBOX, (id, topic.0.cast_signed(), integer(limit)), message);
    }
    let mut statement = connection.prepare_cached(sql::INBOX_V1)?;
    let wanted = statement
        .query_map([id], message)?
        .filter(|it| !it.as_ref().is_ok_and(|it| Topic::of_schema_1(&it.bytes) != topic));
    Ok(wanted.take(limit).collect::<Result<_, _>>()?)
}

/// The runner that has a claim on the thread, alive or not, unless it is one that we dropped.
pub(super) fn holder(connection: &Connection, id: &[u8]) -> Result<Option<String>, Failure> {
    let found: Option<(String, String)> =
        connection.prepare_cached(HOLDER)?.query_row([id], |row| row.try_into()).optional()?;
    Ok(found.filter(|(ticket, _)| !Ticket::was_dropped(ticket)).map(|(_, runner)| runner))
}

pub(super) fn list(
    connection: &Connection,
    schema: Schema,
    query: &Query,
    presence: &Presence,
) -> Result<Vec<Listing>, Failure> {
    let Some(search) = Search::new(query, schema) else { return Ok(Vec::new()) };
    let graphs = match &search.graphs {
        Some(graphs) => graphs.clone(),
        None => rows(connection, GRAPHS, [sql::EVERY], |row| row.get(0))?,
    };
    let mut alive = HashMap::new();
    let mut is_busy = |id: &[u8]| -> Result<bool, Failure> {
        let Some(runner) = holder(connection, id)? else { return Ok(false) };
        if !alive.contains_key(&runner) {
            alive.insert(runner.clone(), presence.finds_alive(&runner)?);
        }
        Ok(alive[&runner])
    };
    let shared: Vec<_> = search.parameters.iter().map(value).collect();
    let [graph, status] = [1, 2].map(|nth| format!("${}", shared.len() + nth));
    // To SQLite `$2` is a name, numbered by where it first appears.
    let mut run = connection.prepare_cached(&search.run(&graph, &status, "").replace('$', "?"))?;
    let order =
        |a: &(i64, Vec<u8>), b: &_| if search.is_descending() { Ord::cmp(b, a) } else { a.cmp(b) };
    let mut page = Vec::new();
    for (graph, status) in
        graphs.iter().flat_map(|it| search.statuses.iter().map(move |status| (it, status)))
    {
        let own = [Value::Text(graph.clone()), Value::Text((*status).to_owned())];
        let mut found = run.query(params_from_iter(shared.iter().chain(&own)))?;
        let (last, before) = (page.get(query.limit - 1).cloned(), page.len());
        while page.len() - before < query.limit
            && let Some(row) = found.next()?
        {
            let place: (i64, Vec<u8>) = (row.get(1)?, row.get(0)?);
            if last.as_ref().is_some_and(|last| order(&place, last).is_gt()) {
                break;
            }
            if !(query.unclaimed && is_busy(&place.1)?) {
                page.push(place);
            }
        }
        page.sort_by(order);
        page.truncate(query.limit);
    }
    let listing = |(_, id): (i64, Vec<u8>)| {
        let found = columns(connection, schema, &id)?;
        Ok(found
            .ok_or_else(|| failure("SQLite: a listed thread has no summary"))?
            .into_listing(id)?)
    };
    page.into_iter().map(listing).collect()
}

fn value(parameter: &Parameter) -> Value {
    match parameter {
        Parameter::Bytes(bytes) => Value::Blob(bytes.clone()),
        Parameter::Text(text) => Value::Text(text.clone()),
        Parameter::Integer(number) => Value::Integer(*number),
    }
}

fn rows<T>(
    connection: &Connection,
    statement: &str,
    values: impl Params,
    convert: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>, Failure> {
    Ok(connection
        .prepare_cached(statement)?
        .query_map(values, convert)?
        .collect::<Result<_, _>>()?)
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    let seq = row.get::<_, i64>(0)?.cast_unsigned();
    Ok(Entry { seq, bytes: row.get_ref(1)?.as_bytes()?.into() })
}
