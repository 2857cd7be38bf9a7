//! Pages of a list, within the limits.

use crate::server::{
    Limits,
    json::{self, Raw},
    refusal::{Refusal, Reply},
};
use futures_util::{Stream, TryStreamExt};
use serde::Serialize;
use std::{collections::BTreeMap, pin::pin};

/// The most items that a page may skip. Each costs a read, and a sorted search holds them all.
const MAX_OFFSET: usize = 100_000;

#[derive(Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
    max_bytes: usize,
}

impl Page {
    pub fn new(limits: &Limits, limit: Option<usize>, offset: Option<usize>) -> Reply<Self> {
        let most = limits.page_items;
        let (limit, offset) = (limit.unwrap_or(most.min(10)), offset.unwrap_or(0));
        if !(1..=most).contains(&limit) {
            return Err(Refusal::invalid(format_args!("`limit` must be from 1 to {most}")));
        }
        if offset > MAX_OFFSET {
            return Err(Refusal::invalid(format_args!("`offset` may be at most {MAX_OFFSET}")));
        }
        Ok(Self { offset, limit, max_bytes: limits.page_bytes })
    }

    /// This page of `items`, as JSON.
    pub async fn of(self, items: impl Stream<Item = Reply<impl Serialize>>) -> Reply<Vec<Raw>> {
        let (mut items, mut page, mut skip, mut bytes) = (pin!(items), Vec::new(), self.offset, 0);
        while page.len() < self.limit {
            let item = match items.try_next().await? {
                None => break,
                Some(_) if skip > 0 => {
                    skip -= 1;
                    continue;
                }
                Some(item) => json::write(&item)?,
            };
            bytes += item.get().len();
            if bytes > self.max_bytes && !page.is_empty() {
                return Err(Refusal::invalid(format_args!(
                    "a page may have at most {} bytes; lower `limit` to {}",
                    self.max_bytes,
                    page.len()
                )));
            }
            page.push(item);
        }
        Ok(page)
    }
}

/// The fields of `item` that a request's `select` names, or all if it names none.
pub fn select(item: &impl Serialize, names: Option<&[String]>) -> Reply<Raw> {
    let whole = json::write(item)?;
    let Some(names) = names.filter(|names| !names.is_empty()) else { return Ok(whole) };
    let fields: BTreeMap<String, Raw> = json::read("an item", whole.get().as_bytes())?;
    let field = |name| {
        let unknown = || Refusal::invalid(format_args!("`select` of `{name}` is not supported"));
        fields.get_key_value::<String>(name).ok_or_else(unknown)
    };
    json::write(&names.iter().map(field).collect::<Reply<BTreeMap<_, _>>>()?)
}
