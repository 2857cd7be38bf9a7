use super::{Checkpointer, Filter, Listing, Query, StorageError, with_retries};
use futures_util::{Stream, TryStreamExt, stream};

/// How many threads are listed at a time.
const PAGE: usize = 1000;

/// Every thread that `filter` admits, in the order of their ids.
pub fn scan(
    checkpointer: &dyn Checkpointer,
    filter: Filter,
) -> impl Stream<Item = Result<Listing, StorageError>> + Send {
    let first = Query { filter, after: None, limit: PAGE };
    let pages = stream::try_unfold(Some(first), move |query| async move {
        let Some(query) = query else { return Ok::<_, StorageError>(None) };
        let page = with_retries(|| checkpointer.list(&query)).await?;
        let next = page.get(PAGE - 1).map(|last| Query { after: Some(last.id.clone()), ..query });
        Ok(Some((stream::iter(page.into_iter().map(Ok)), next)))
    });
    pages.try_flatten()
}
