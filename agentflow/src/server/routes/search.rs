//! LangGraph's search of threads. It filters and sorts by what no back end indexes, so it scans.

use super::{
    Shared,
    page::{Page, select},
    threads::{ThreadStatus, ThreadView, metadata},
};
use crate::server::{
    Hub,
    catalog::Found,
    extract::Body,
    json::Raw,
    refusal::{Refusal, Reply},
    wire::{Metadata, Unsupported},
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
    fn matches<'a>(&'a self, hub: &'a Hub) -> Reply<BoxStream<'a, Reply<Found>>> {
        let most = hub.limits.page_items;
        let candidates = match &self.ids {
            Some(ids) if ids.len() > most => {
                return Err(Refusal::invalid(format_args!("`ids` may have at most {most} items")));
            }
            Some(ids) => stream::iter(ids)
                .then(|id| hub.catalog.look_up(id))
                .try_filter_map(|found| ready(Ok(found)))
                .boxed(),
            None => hub.catalog.all(),
        };
        let is_match = move |found: &Found| {
            hub.is_ours(found)
                && self.status.is_none_or(|status| status == ThreadStatus::of(found))
                && (self.metadata.is_empty() || metadata(hub, found).contains(&self.metadata))
        };
        Ok(candidates.try_filter(move |found| ready(is_match(found))).boxed())
    }

    /// Sorts `found`, and keeps the first `count`.
    fn keep_first(&self, found: &mut Vec<Found>, count: usize) {
        found.sort_by(|a, b| {
            let order = match self.sort_by.unwrap_or(SortBy::CreatedAt) {
                SortBy::ThreadId => std::cmp::Ordering::Equal,
                SortBy::Status => ThreadStatus::of(a).cmp(&ThreadStatus::of(b)),
                SortBy::CreatedAt => a.created_at().cmp(&b.created_at()),
                SortBy::UpdatedAt => a.updated_at().cmp(&b.updated_at()),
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
    let mut matches = search.matches(&hub)?;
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
    search.matches(&hub)?.try_fold(0, |count, _| ready(Ok(count + 1))).await.map(Json)
}
