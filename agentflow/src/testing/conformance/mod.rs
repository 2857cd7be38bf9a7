//! The checks that every back end must pass.
//!
//! Each function takes two handles on one storage, opened separately as two processes would open
//! them, and panics at the first breach of the contract of [`Checkpointer`] and [`Claim`].
//!
//! ```
//! # #[tokio::main] async fn main() {
//! let storage = agentflow::checkpoint::Memory::new();
//! agentflow::testing::conformance::check(&storage, &storage.clone()).await;
//! # }
//! ```

mod claims;
mod lists;
mod logs;
#[cfg(feature = "store")]
mod store;

pub use claims::check_takeover;
#[cfg(feature = "store")]
pub use store::check_store;

use crate::checkpoint::{
    Checkpointer, Claim, Entry, Filter, Message, Query, Status, StorageError, StorageErrorKind,
    Summary,
};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

type Handle<'a> = &'a dyn Checkpointer;
type Checked = Result<(), StorageError>;

/// Checks logs, inboxes, claims, lists and ids. The storage must start with no threads.
///
/// # Panics
/// If the back end breaks the contract, or a call fails that should not.
pub async fn check(first: &dyn Checkpointer, second: &dyn Checkpointer) {
    macro_rules! run {
        ($($check:path),* $(,)?) => {$(
            if let Err(error) = Box::pin($check(first, second)).await {
                panic!("{}: {:?}: {error}", stringify!($check), error.kind());
            }
        )*};
    }
    run![
        // These two see every thread, so they come first and delete their own.
        lists::filters_and_pages,
        lists::any_string_is_an_id,
        logs::a_missing_thread_is_empty,
        logs::records_come_back_by_range,
        logs::only_the_next_record_is_taken,
        logs::any_bytes_come_back,
        logs::trimming_keeps_the_rest,
        logs::deleting_starts_afresh,
        logs::an_inbox_keeps_its_order,
        logs::messages_posted_at_once_all_arrive,
        logs::threads_written_at_once_stay_apart,
        claims::a_claim_excludes_others,
        claims::one_of_many_claimants_wins,
        claims::a_released_claim_writes_nothing,
        claims::a_dropped_claim_is_free_at_once,
        claims::a_cancelled_claim_holds_nothing,
        claims::a_cancelled_append_never_lands_late,
    ];
}

fn entry(seq: u64, text: &str) -> Entry {
    Entry { seq, bytes: text.as_bytes().into() }
}

fn numbered(seq: u64) -> Entry {
    entry(seq, &format!("record {seq}"))
}

fn message(id: u64) -> Message {
    Message { id, bytes: format!("message {id}").as_bytes().into() }
}

fn at(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(1_700_000_000_000 + millis)
}

fn summary(status: Status) -> Summary {
    Summary { graph: "Graph".to_owned(), status, since: at(1), wake_at: None, awaits_signal: false }
}

/// Claims a new thread, and gives it `length` numbered records.
async fn start(storage: Handle<'_>, id: &str, length: u64) -> Result<Box<dyn Claim>, StorageError> {
    let claim = storage.claim(id).await?;
    let running = summary(Status::Running);
    for seq in 0..length {
        claim.append(numbered(seq), (seq == 0).then_some(&running)).await?;
    }
    Ok(claim)
}

async fn whole_log(storage: Handle<'_>, id: &str) -> Result<Vec<Entry>, StorageError> {
    storage.read(id, 0..u64::MAX).await
}

async fn summary_of(storage: Handle<'_>, id: &str) -> Result<Option<Summary>, StorageError> {
    let all = storage.list(&Query { filter: Filter::All, after: None, limit: usize::MAX }).await?;
    Ok(all.into_iter().find(|listing| listing.id == id).map(|listing| listing.summary))
}

#[track_caller]
fn assert_fails<T>(result: Result<T, StorageError>, kind: StorageErrorKind) {
    match result {
        Ok(_) => panic!("the call succeeded, but must fail with {kind:?}"),
        Err(error) => assert_eq!(error.kind(), kind, "{error}"),
    }
}
