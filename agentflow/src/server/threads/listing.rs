//! Lists of the threads that clients may find.

use super::summary;
use crate::{
    Threads,
    checkpoint::Listing,
    server::{Hub, refusal::Reply},
};
use futures_util::{
    StreamExt, TryStreamExt,
    future::ready,
    stream::{self, BoxStream},
};

/// The most threads that are read at a time.
const LARGEST_PAGE: usize = 1000;

impl Hub {
    pub fn is_listed(&self, Listing { summary, .. }: &Listing) -> bool {
        self.is_ours(summary) && !summary::is_temporary(summary)
    }

    /// Those of `threads` that are listed. It reads `expected` at first, and then ever more.
    pub fn listed(&self, threads: Threads, expected: usize) -> BoxStream<'_, Reply<Listing>> {
        let first = Some((threads, expected.clamp(1, LARGEST_PAGE)));
        let pages = stream::try_unfold(first, move |next: Option<(Threads, usize)>| async move {
            let Some((threads, size)) = next else { return Reply::Ok(None) };
            self.migration.finish().await?;
            let page = threads.clone().limit(size).await?;
            let rest = page.get(size - 1).map(|last| threads.after_listing(last));
            let next = rest.map(|rest| (rest, LARGEST_PAGE.min(size * 4)));
            Ok(Some((stream::iter(page.into_iter().map(Ok)), next)))
        });
        pages.try_flatten().try_filter(|found| ready(self.is_listed(found))).boxed()
    }
}
