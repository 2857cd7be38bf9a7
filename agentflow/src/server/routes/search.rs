//! LangGraph's search of threads. The index narrows it by graph, status and texts in the metadata,
//! and each thread that it finds is then checked against the whole search.

use super::{
    Shared,
    page::{Page, select},
    threads::{ThreadStatus, ThreadView, metadata},
};
use crate::{
    Threads,
    checkpoint::Listing,
    server::{
        Hub,
        extract::Body,
        json::Raw,
        refusal::{Refusal, Reply},
        threads::summary::{self, MARKED, UNINDEXED},
        wire::{GRAPH_KEYS, Metadata, Unsupported},
    },
};
use axum::{Json, extract::State};
use futures_util::{
    StreamExt, TryStreamExt,
    future::ready,
    stream::{self, BoxStream},
};
use serde::Deserialize;
use std::collections::BTreeSet;

/// How many threads of a page are being opened at once.
pub const AT_ONCE: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    #[serde(default)]
    metadata: Metadata,
    ids: Option<BTreeSet<String>>,
    status: Option<ThreadStatus>,
    limit: Option<usize>,
    offset: Option<usize>,
    sort_by: Option<SortBy>,
    sort_order: Option<SortOrder>,
    select: Option<Vec<String>>,
    #[serde(default, rename = "values")]
    _values: Unsupported,
    #[serde(default, rename = "extract")]
    _extract: Unsupported,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SortBy {
    ThreadId,
    Status,
    CreatedAt,
    UpdatedAt,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SortOrder {
    Asc,
    Desc,
}

impl Search {
    /// The labels that a match has, unless it had no room for them.
    fn labels(&self) -> impl Iterator<Item = (&String, &str)> {
        let entries =
            self.metadata.entries().filter(|(key, _)| !GRAPH_KEYS.contains(&key.as_str()));
        entries.filter_map(|(key, value)| Some((key, summary::as_label(key, value)?)))
    }

    /// What may match, whatever its labels, and whether that comes in the order that is asked for.
    fn candidates(&self, hub: &Hub) -> (Threads, bool) {
        let mut threads = hub.host.threads();
        if let Some(graph) = self.metadata.graph().and_then(|name| hub.host.graph(name).ok()) {
            threads = threads.graphs(graph.topology().names().chain([""]));
        }
        if let Some(status) = self.status {
            threads = threads.statuses(status.statuses());
        }
        match (self.sort_by.unwrap_or(SortBy::CreatedAt), self.sort_order == Some(SortOrder::Asc)) {
            (SortBy::CreatedAt, false) => (threads.newest_first(), true),
            (SortBy::UpdatedAt, false) => (threads.last_changed_first(), true),
            (SortBy::ThreadId, true) => (threads, true),
            _ => (threads, false),
        }
    }

    /// Some of the matches, in no order. The first `needed` are among them.
    fn matches<'a>(&'a self, hub: &'a Hub, needed: usize) -> Reply<BoxStream<'a, Reply<Listing>>> {
        let is_match = move |Listing { summary, .. }: &Listing| {
            self.status.is_none_or(|status| status == ThreadStatus::of(summary.status))
                && (self.metadata.is_empty() || metadata(hub, summary).contains(&self.metadata))
        };
        if let Some(ids) = &self.ids {
            let most = hub.limits.page_items;
            if ids.len() > most {
                return Err(Refusal::invalid(format_args!("`ids` may have at most {most} items")));
            }
            let found = stream::iter(ids).then(|id| hub.look_up(id));
            let keep = move |it: Option<Listing>| it.filter(|it| hub.is_listed(it) && is_match(it));
            return Ok(found.try_filter_map(move |found| ready(Ok(keep(found)))).boxed());
        }
        let (threads, is_sorted) = self.candidates(hub);
        let enough = if is_sorted { needed } else { usize::MAX };
        let labelled = self.labels().fold(threads.clone(), |it, (key, text)| it.label(key, text));
        let labelled = hub.listed(labelled, enough).try_filter(move |it| ready(is_match(it)));
        if self.labels().next().is_none() {
            return Ok(labelled.take(enough).boxed());
        }
        let is_missed = move |Listing { summary, .. }: &Listing| {
            self.labels().any(|(key, _)| !summary.labels.contains_key(key))
        };
        let missed = hub.listed(threads.label(UNINDEXED, MARKED), enough);
        let missed = missed.try_filter(move |it| ready(is_missed(it) && is_match(it)));
        Ok(labelled.take(enough).chain(missed.take(enough)).boxed())
    }

    /// Sorts `found`, and keeps the first `count`.
    fn keep_first(&self, found: &mut Vec<Listing>, count: usize) {
        found.sort_by(|a, b| {
            let order = match self.sort_by.unwrap_or(SortBy::CreatedAt) {
                SortBy::ThreadId => std::cmp::Ordering::Equal,
                SortBy::Status => {
                    ThreadStatus::of(a.summary.status).cmp(&ThreadStatus::of(b.summary.status))
                }
                SortBy::CreatedAt => a.summary.created_at.cmp(&b.summary.created_at),
                SortBy::UpdatedAt => a.summary.since.cmp(&b.summary.since),
            };
            let order = order.then_with(|| a.id.cmp(&b.id));
            if self.sort_order == Some(SortOrder::Asc) { order } else { order.reverse() }
        });
        found.truncate(count);
    }
}

pub async fn search(State(hub): Shared, Body(search): Body<Search>) -> Reply<Json<Vec<Raw>>> {
    let mut page = Page::new(&hub.limits, search.limit, search.offset)?;
    let (needed, mut first) = (page.offset + page.limit, Vec::new());
    let mut matches = search.matches(&hub, needed)?;
    while let Some(found) = matches.try_next().await? {
        first.push(found);
        if first.len() >= 2 * needed {
            search.keep_first(&mut first, needed);
        }
    }
    search.keep_first(&mut first, needed);
    let (hub, fields) = (&*hub, search.select.as_deref().filter(|fields| !fields.is_empty()));
    let needs_state =
        fields.is_none_or(|fields| fields.iter().any(|it| it == "values" || it == "interrupts"));
    let views =
        stream::iter(first).skip(std::mem::take(&mut page.offset)).map(|found| async move {
            match needs_state {
                true => select(&ThreadView::new(hub, &found).await, fields),
                false => select(&ThreadView::without_state(hub, &found), fields),
            }
        });
    page.of(views.buffered(AT_ONCE)).await.map(Json)
}

pub async fn count(State(hub): Shared, Body(search): Body<Search>) -> Reply<Json<u64>> {
    search.matches(&hub, usize::MAX)?.try_fold(0, |count, _| ready(Ok(count + 1))).await.map(Json)
}
