//! Listing what is in and under a namespace.

use super::{Item, MAX_PAGE_ITEMS, Namespace, backend::Time, path};
use crate::{Error, ErrorKind, checkpoint::with_retries};
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// How many rows a stream reads at a time.
const BATCH: usize = 100;

/// Some items, in the order of their namespaces and then of their keys.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The items.
    pub items: Vec<Item>,
    /// Where the next page starts, or `None` if this is the last.
    pub next: Option<Cursor>,
}

/// A place in a listing, which stays right while items are added and removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    namespace: Vec<String>,
    key: String,
}

impl Namespace {
    /// Up to `limit` items in and under this namespace, from the start or from a page's `next`.
    pub async fn page(&self, after: Option<&Cursor>, limit: usize) -> Result<Page, Error> {
        if !(1..=MAX_PAGE_ITEMS).contains(&limit) {
            let message = format!("a page has 1 to {MAX_PAGE_ITEMS} items, not {limit}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let mut range = self.range()?;
        if let Some(Cursor { namespace, key }) = after {
            // A cursor may come from outside, and must not lead out of the namespace.
            range.start = range.start.max(path::after(&path::join(namespace, key)?));
        }
        let rows = if range.is_empty() { Vec::new() } else { self.rows(&range, limit + 1).await? };
        let items: Vec<_> =
            rows.iter().take(limit).map(Item::from_row).collect::<Result<_, _>>()?;
        let last = items.last().filter(|_| rows.len() > limit);
        let next = last.map(|it| Cursor { namespace: it.namespace.clone(), key: it.key.clone() });
        Ok(Page { items, next })
    }

    /// A lazy stream of all items in and under this namespace, in the order of [`Page`].
    pub fn items(&self) -> BoxStream<'static, Result<Item, Error>> {
        self.items_of(self.range())
    }

    /// A lazy stream of the items in this very namespace whose keys start with `prefix`.
    pub fn items_with_prefix(&self, prefix: &str) -> BoxStream<'static, Result<Item, Error>> {
        self.items_of(path::join(&self.parts, prefix).map(path::starting_with))
    }

    /// A lazy stream of the namespaces that hold an item, this one and those under it, in order.
    ///
    /// Each is cut to its first `max_depth` parts, and given once.
    pub fn namespaces(&self, max_depth: usize) -> BoxStream<'static, Result<Vec<String>, Error>> {
        self.batches(self.range(), move |this, mut range| async move {
            let backend = this.store.backend();
            let paths = with_retries(|| backend.paths(range.clone(), BATCH, Time::now())).await?;
            let mut found = Vec::new();
            for path in &paths {
                if *path < range.start {
                    continue;
                }
                let (mut parts, _) = path::split(path)?;
                parts.truncate(max_depth);
                // However many items a namespace has, the next batch starts past them all.
                let done = if parts.len() == max_depth {
                    path::prefix(&parts)?
                } else {
                    path::join(&parts, "")?
                };
                range.start = path::starting_with(done).end;
                found.push(parts);
            }
            Ok((found, (paths.len() == BATCH).then_some(range)))
        })
    }

    fn items_of(
        &self,
        range: Result<Range<Vec<u8>>, Error>,
    ) -> BoxStream<'static, Result<Item, Error>> {
        self.batches(range, |this, range| async move {
            let rows = this.rows(&range, BATCH).await?;
            let last = rows.last().filter(|_| rows.len() == BATCH);
            let rest = last.map(|row| path::after(&row.path)..range.end);
            Ok((rows.iter().map(Item::from_row).collect::<Result<_, _>>()?, rest))
        })
    }

    /// Streams what `read` finds at the start of a range, for as long as it leaves some over.
    fn batches<T, F>(
        &self,
        range: Result<Range<Vec<u8>>, Error>,
        read: impl Fn(Self, Range<Vec<u8>>) -> F + Send + 'static,
    ) -> BoxStream<'static, Result<T, Error>>
    where
        T: Send + 'static,
        F: Future<Output = Result<(Vec<T>, Option<Range<Vec<u8>>>), Error>> + Send + 'static,
    {
        let this = self.clone();
        let range = match range {
            Ok(range) => range,
            Err(error) => return stream::iter([Err(error)]).boxed(),
        };
        let batches = stream::try_unfold(Some(range), move |rest| {
            let batch = rest.filter(|it| !it.is_empty()).map(|it| read(this.clone(), it));
            async move {
                match batch {
                    Some(batch) => batch.await.map(Some),
                    None => Ok(None),
                }
            }
        });
        batches.map_ok(|batch| stream::iter(batch).map(Ok)).try_flatten().boxed()
    }
}
