//! The store, but for the namespace that may still hold the server's records of format 1.

use super::{Shared, filter::Condition, page::Page};
use crate::{
    Error,
    server::{
        Hub,
        extract::{Body, Query},
        json::{self, Raw},
        migration::RESERVED,
        refusal::{Refusal, Reply},
        wire::{Timestamp, Unsupported},
    },
    store::{Item, Namespace},
};
use axum::{Json, extract::State, http::StatusCode};
use futures_util::{StreamExt, TryStreamExt, future::ready, stream::BoxStream};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::time::Duration;

fn namespace(hub: &Hub, parts: &[String]) -> Reply<Namespace> {
    if parts.first().is_some_and(|first| first == RESERVED) {
        return Err(Refusal::invalid(format_args!(
            "the namespace {RESERVED:?} is the server's own"
        )));
    }
    Ok(hub.store.namespace(parts))
}

/// What `list` finds under `prefix`. From the root, that is `at_root` and then each namespace that
/// clients may see, so that the server's records are not even read.
fn visible<T: Send + 'static>(
    hub: &Hub,
    prefix: &[String],
    at_root: impl Fn(Namespace) -> BoxStream<'static, Result<T, Error>> + Send + 'static,
    list: impl Fn(Namespace) -> BoxStream<'static, Result<T, Error>> + Send + 'static,
) -> Reply<BoxStream<'static, Reply<T>>> {
    let under = namespace(hub, prefix)?;
    if !prefix.is_empty() {
        return Ok(list(under).err_into().boxed());
    }
    let tops = under.namespaces(1).try_filter(|top| ready(*top != [RESERVED]));
    let lists = tops.map_ok(move |top| match top.is_empty() {
        true => at_root(under.clone()),
        false => list(under.nested(top)),
    });
    Ok(lists.try_flatten().err_into().boxed())
}

#[derive(Serialize)]
pub struct ItemView {
    namespace: Vec<String>,
    key: String,
    value: Raw,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl From<Item> for ItemView {
    fn from(Item { namespace, key, value, created_at, updated_at, .. }: Item) -> Self {
        let [created_at, updated_at] = [created_at, updated_at].map(Timestamp);
        Self { namespace, key, value: json::show(&value), created_at, updated_at }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Get {
    /// The parts, joined by dots.
    #[serde(default)]
    namespace: String,
    key: String,
    #[serde(default, rename = "refresh_ttl")]
    _refresh_ttl: Unsupported,
}

pub async fn get(State(hub): Shared, Query(get): Query<Get>) -> Reply<Json<Option<ItemView>>> {
    let parts: Vec<_> = get.namespace.split_terminator('.').map(str::to_owned).collect();
    Ok(Json(namespace(&hub, &parts)?.item(&get.key).await?.map(ItemView::from)))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Put {
    namespace: Vec<String>,
    key: String,
    value: Value,
    /// In minutes.
    ttl: Option<f64>,
    #[serde(default, rename = "index")]
    _index: Unsupported,
}

pub async fn put(State(hub): Shared, Body(put): Body<Put>) -> Reply<StatusCode> {
    if put.namespace.iter().any(|part| part.is_empty() || part.contains('.')) {
        return Err(Refusal::invalid("a part of `namespace` may not be empty or hold a dot"));
    }
    let mut target = namespace(&hub, &put.namespace)?;
    if let Some(minutes) = put.ttl {
        let lifetime = Duration::try_from_secs_f64(minutes * 60.0);
        target = target
            .expiring(lifetime.map_err(|why| Refusal::invalid(format_args!("`ttl`: {why}")))?);
    }
    target.put(&put.key, &put.value).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delete {
    namespace: Vec<String>,
    key: String,
}

pub async fn delete(State(hub): Shared, Body(delete): Body<Delete>) -> Reply<StatusCode> {
    namespace(&hub, &delete.namespace)?.delete(&delete.key).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    #[serde(default)]
    namespace_prefix: Vec<String>,
    filter: Option<Map<String, Value>>,
    limit: Option<usize>,
    offset: Option<usize>,
    #[serde(default, rename = "query")]
    _query: Unsupported,
    #[serde(default, rename = "refresh_ttl")]
    _refresh_ttl: Unsupported,
}

#[derive(Serialize)]
pub struct Items {
    items: Vec<Raw>,
}

pub async fn search(State(hub): Shared, Body(search): Body<Search>) -> Reply<Json<Items>> {
    let page = Page::new(&hub.limits, search.limit, search.offset)?;
    let conditions = Condition::all(search.filter.unwrap_or_default())?;
    let is_match = |item: &Item| {
        conditions.is_empty()
            || item.decode().is_ok_and(|value| conditions.iter().all(|it| it.holds(&value)))
    };
    let items =
        visible(&hub, &search.namespace_prefix, |it| it.items_with_prefix(""), |it| it.items())?;
    let items = items.try_filter(|item| ready(is_match(item))).map_ok(ItemView::from);
    Ok(Json(Items { items: page.of(items).await? }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListNamespaces {
    prefix: Option<Vec<String>>,
    suffix: Option<Vec<String>>,
    max_depth: Option<usize>,
    limit: Option<usize>,
    offset: Option<usize>,
}

#[derive(Serialize)]
pub struct Namespaces {
    namespaces: Vec<Raw>,
}

/// Whether `parts` begin with `pattern`, in which `*` stands for any one part.
fn fits<'a>(
    mut parts: impl Iterator<Item = &'a String>,
    mut pattern: impl Iterator<Item = &'a String>,
) -> bool {
    pattern.all(|wanted| parts.next().is_some_and(|part| wanted == "*" || wanted == part))
}

pub async fn namespaces(
    State(hub): Shared,
    Body(list): Body<ListNamespaces>,
) -> Reply<Json<Namespaces>> {
    let page = Page::new(&hub.limits, list.limit, list.offset)?;
    let (prefix, suffix) = (list.prefix.unwrap_or_default(), list.suffix.unwrap_or_default());
    let fixed = prefix.split(|part| part == "*").next().unwrap_or_default();
    let all = visible(&hub, fixed, |it| it.namespaces(0), |it| it.namespaces(usize::MAX))?;
    let mut last = None;
    let found = all.try_filter_map(|mut parts| {
        let is_match =
            fits(parts.iter(), prefix.iter()) && fits(parts.iter().rev(), suffix.iter().rev());
        parts.truncate(list.max_depth.unwrap_or(usize::MAX));
        let is_new = is_match && last.replace(parts.clone()).as_ref() != Some(&parts);
        ready(Ok(is_new.then_some(parts)))
    });
    Ok(Json(Namespaces { namespaces: page.of(found).await? }))
}
