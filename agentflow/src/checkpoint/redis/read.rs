//! What the script's reads give, and lists.

use super::link::{Link, counted, hex};
use crate::checkpoint::{
    Entry, Head, Listing, Message, Order, Query, StorageError, Summary, Topic,
    support::{
        bytes::Bytes,
        columns::{Columns, millis, text},
        failure,
        sql::integer,
        ticket::Ticket,
    },
};
use std::{collections::BTreeMap, str::FromStr};

/// The most threads that one script looks at. Redis serves nobody else meanwhile.
const STRIDE: usize = 500;

pub(super) const LABEL: &str = "label:";
pub(super) const METADATA: &str = "metadata:";

/// The hash `thread:ID`, which is empty if the thread has no log.
pub(super) type Fields = BTreeMap<String, Vec<u8>>;

/// The fields, and the number and contents of the last record.
pub(super) type StoredHead = Option<(Fields, u64, Vec<u8>)>;

pub(super) fn summary(thread: &str, fields: Fields) -> Result<Option<Summary>, StorageError> {
    if !fields.contains_key("status") {
        return Ok(None);
    }
    let (mut columns, mut created_at) = (Columns::default(), None);
    for (field, bytes) in fields {
        if let Some(key) = field.strip_prefix(METADATA) {
            columns.metadata.insert(key.to_owned(), Bytes(bytes.into()));
            continue;
        }
        let value = text(bytes)?;
        match &*field {
            "graph" => columns.graph = value,
            "status" => columns.status = value,
            "since" => columns.since = number(&value)?,
            "created_at" => created_at = Some(number(&value)?),
            "wake_at" if !value.is_empty() => columns.wake_at = Some(number(&value)?),
            "ttl" if !value.is_empty() => columns.ttl = Some(number(&value)?),
            "attempts" => columns.attempts = number(&value)?,
            "owner" => columns.owner = Some(value),
            "awaits" => {
                let topics = value.split_whitespace().map(|it| from_hex(it).map(Topic));
                columns.awaits = topics.collect::<Result<_, _>>()?;
            }
            "awaits_signal" if value == "1" => columns.awaits = vec![Topic::ANY_SIGNAL],
            _ => {
                columns.labels.extend(field.strip_prefix(LABEL).map(|key| (key.to_owned(), value)))
            }
        }
    }
    columns.created_at = created_at.unwrap_or(columns.since);
    columns.into_summary(thread).map(Some)
}

fn damaged(text: &str) -> StorageError {
    failure(format!("Redis: the stored number {text:?} is damaged"))
}

fn number<T: FromStr>(text: &str) -> Result<T, StorageError> {
    text.parse().map_err(|_| damaged(text))
}

fn from_hex(text: &str) -> Result<u64, StorageError> {
    u64::from_str_radix(text, 16).map_err(|_| damaged(text))
}

pub(super) fn head(thread: &str, stored: StoredHead) -> Result<Option<Head>, StorageError> {
    let Some((fields, seq, bytes)) = stored else { return Ok(None) };
    Ok(summary(thread, fields)?.map(|it| Head::new(it, Entry { seq, bytes: bytes.into() })))
}

pub(super) fn entries((first, records): (i64, Vec<Vec<u8>>)) -> Vec<Entry> {
    let numbered = (first.cast_unsigned()..).zip(records);
    numbered.map(|(seq, bytes)| Entry { seq, bytes: bytes.into() }).collect()
}

impl Link {
    pub(super) async fn inbox(
        &self,
        thread: &str,
        topic: Topic,
        limit: usize,
    ) -> Result<Vec<Message>, StorageError> {
        let (is_migrated, found): (bool, Vec<(String, Vec<u8>)>) =
            self.call("inbox", thread, (hex(topic.0), integer(limit))).await?;
        let wanted =
            found.into_iter().filter(|(_, it)| is_migrated || Topic::of_schema_1(it) == topic);
        let message = |(id, bytes): (String, Vec<u8>)| {
            Ok(Message::new(if is_migrated { from_hex(&id)? } else { number(&id)? }, topic, bytes))
        };
        wanted.take(limit).map(message).collect()
    }

    pub(super) async fn list(&self, query: &Query) -> Result<Vec<Listing>, StorageError> {
        let by_time =
            query.due_by.map(|it| ("due", it)).or(query.expired_by.map(|it| ("expiry", it)));
        let mut page = Vec::new();
        if let (None, [status]) = (by_time, &query.statuses[..]) {
            page = self.scan(status.name(), query).await?;
        } else {
            // The old index comes first, so that a thread which moves meanwhile is met in the new.
            if !self.is_all_migrated().await? {
                page = self
                    .scan(if query.due_by.is_some() { "waiting" } else { "all" }, query)
                    .await?;
            }
            page.extend(match by_time {
                Some((index, time)) => self.scan_by_time(index, millis(time), query).await?,
                None => self.scan("threads", query).await?,
            });
        }
        query.cut(&mut page);
        Ok(page)
    }

    /// Goes through an index that is sorted by id.
    async fn scan(&self, index: &str, query: &Query) -> Result<Vec<Listing>, StorageError> {
        let start = query.after.as_ref().filter(|_| query.order == Order::Id);
        let mut after = start.map(|cursor| cursor.id.clone()).unwrap_or_default();
        let (mut page, mut stride) = (Vec::new(), query.limit.min(STRIDE));
        while !is_full(query, &page) {
            let mut ids: Vec<String> = self.call("ids", &after, (index, stride)).await?;
            self.gather(&ids, query, &mut page).await?;
            let was_last = ids.len() < stride;
            let Some(last) = ids.pop().filter(|_| !was_last) else { break };
            (after, stride) = (last, STRIDE.min(stride * 4));
        }
        Ok(page)
    }

    async fn scan_by_time(
        &self,
        index: &str,
        time: i64,
        query: &Query,
    ) -> Result<Vec<Listing>, StorageError> {
        let mut ids: Vec<String> = self.call("ids_by", "", (index, time)).await?;
        if let Some(after) = query.after.as_ref().filter(|_| query.order == Order::Id) {
            ids.retain(|id| *id > after.id);
        }
        ids.sort_unstable();
        let mut page = Vec::new();
        for ids in ids.chunks(STRIDE) {
            if is_full(query, &page) {
                break;
            }
            self.gather(ids, query, &mut page).await?;
        }
        Ok(page)
    }

    async fn gather(
        &self,
        ids: &[String],
        query: &Query,
        page: &mut Vec<Listing>,
    ) -> Result<(), StorageError> {
        if ids.is_empty() {
            return Ok(());
        }
        let rows: Vec<(Fields, bool, Option<String>)> = self.call("rows", "", counted(ids)).await?;
        for (id, (fields, has_awaited_message, holder)) in ids.iter().zip(rows) {
            let is_busy = holder.is_some_and(|ticket| !Ticket::was_dropped(&ticket));
            if let Some(summary) = summary(id, fields)?
                && !(query.unclaimed && is_busy)
                && query.admits_parts(id, &summary, has_awaited_message)
            {
                query.gather(page, Listing::new(id, summary));
            }
        }
        Ok(())
    }
}

/// Whether no thread with a higher id than those found can be on the page.
fn is_full(query: &Query, page: &[Listing]) -> bool {
    query.limit == 0 || query.order == Order::Id && page.len() >= query.limit
}
