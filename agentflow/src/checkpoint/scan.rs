use super::{Checkpointer, Listing, Query, StorageError, with_retries};
use futures_util::{Stream, TryStreamExt, stream};
use std::sync::Arc;

/// How many threads are listed at a time.
const PAGE: usize = 1000;

/// Every thread that `query` admits, whatever its limit.
pub fn scan(
    checkpointer: Arc<dyn Checkpointer>,
    query: Query,
) -> impl Stream<Item = Result<Listing, StorageError>> + Send {
    let pages = stream::try_unfold(Some(Query { limit: PAGE, ..query }), move |query| {
        let checkpointer = checkpointer.clone();
        async move {
            let Some(query) = query else { return Ok::<_, StorageError>(None) };
            let page = with_retries(|| checkpointer.list(&query)).await?;
            let after = page.get(PAGE - 1).map(|last| query.order.cursor(last));
            let next = after.is_some().then_some(Query { after, ..query });
            Ok(Some((stream::iter(page.into_iter().map(Ok)), next)))
        }
    });
    pages.try_flatten()
}
