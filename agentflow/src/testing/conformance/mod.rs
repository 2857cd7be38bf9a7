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

#![expect(
    clippy::field_reassign_with_default,
    reason = "only so can code outside this crate build these structs"
)]

mod claims;
mod commits;
mod lists;
mod logs;
#[cfg(feature = "store")]
mod store;
mod watches;

pub use claims::check_takeover;
#[cfg(feature = "store")]
pub use store::check_store;

use crate::checkpoint::{
    Checkpointer, Claim, Commit, Entry, Message, Pending, Query, Standing, Status, StorageError,
    StorageErrorKind, Summary, Topic,
};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

type Handle<'a> = &'a dyn Checkpointer;
type Checked = Result<(), StorageError>;

const SIGNAL: Topic = Topic(20);

/// Checks logs, commits, inboxes, claims, lists, watches and ids. The storage must start with no threads.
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
        // These see every thread, so they come first and delete their own.
        lists::every_condition_in_every_order,
        lists::a_thread_is_due_by_its_timer_or_a_message_that_it_awaits,
        lists::unclaimed_threads_are_those_that_are_not_busy,
        lists::any_string_is_an_id,
        logs::a_missing_thread_is_empty,
        logs::records_come_back_by_range,
        logs::reading_back_stops_at_its_bytes,
        logs::only_the_next_record_is_taken,
        logs::any_bytes_come_back,
        logs::trimming_keeps_the_rest,
        logs::deleting_starts_afresh,
        logs::an_inbox_keeps_its_order,
        logs::topics_are_queues_of_their_own,
        logs::messages_posted_at_once_all_arrive,
        logs::threads_written_at_once_stay_apart,
        commits::a_commit_lands_whole_or_not_at_all,
        commits::only_a_thread_with_a_log_takes_a_commit_with_no_record,
        commits::attachments_last_until_trimmed_or_deleted,
        commits::amendments_patch_the_summary_and_its_indexes,
        commits::amendments_and_commits_at_once_undo_nothing,
        commits::a_post_and_a_commit_at_once_leave_the_thread_due,
        watches::a_watch_wakes,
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
    Message::new(id, SIGNAL, format!("message {id}").as_bytes())
}

fn at(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(1_700_000_000_000 + millis)
}

fn standing(status: Status) -> Standing {
    Standing::new("Graph", status, at(1))
}

fn summary(status: Status) -> Summary {
    Summary::after(None, &standing(status))
}

fn discarding(messages: &[u64]) -> Commit {
    let mut commit = Commit::default();
    commit.discard = messages.to_vec();
    commit
}

trait Append {
    /// Commits one record.
    fn append(&self, entry: Entry, standing: Option<&Standing>) -> Pending<'_, ()>;
}

impl Append for dyn Claim {
    fn append(&self, entry: Entry, standing: Option<&Standing>) -> Pending<'_, ()> {
        let mut commit = Commit::default();
        (commit.entries, commit.standing) = (vec![entry], standing.cloned());
        Box::pin(async move { self.commit(&commit).await })
    }
}

/// Makes a call again while it fails as transient, as the library does.
async fn insist<'a, T>(mut call: impl FnMut() -> Pending<'a, T>) -> Result<T, StorageError> {
    for tries in 1..100 {
        match call().await {
            Err(error) if error.kind() == StorageErrorKind::Transient => {}
            settled => return settled,
        }
        tokio::time::sleep(Duration::from_millis(5 * tries)).await;
    }
    call().await
}

async fn last(storage: Handle<'_>, id: &str) -> Result<Option<Entry>, StorageError> {
    Ok(storage.head(id).await?.map(|head| head.last))
}

async fn inbox(storage: Handle<'_>, id: &str) -> Result<Vec<Message>, StorageError> {
    storage.inbox(id, SIGNAL, usize::MAX).await
}

/// Claims a new thread, and gives it `length` numbered records.
async fn start(storage: Handle<'_>, id: &str, length: u64) -> Result<Box<dyn Claim>, StorageError> {
    let claim = storage.claim(id).await?.claim;
    let running = standing(Status::Running);
    for seq in 0..length {
        claim.append(numbered(seq), (seq == 0).then_some(&running)).await?;
    }
    Ok(claim)
}

async fn whole_log(storage: Handle<'_>, id: &str) -> Result<Vec<Entry>, StorageError> {
    storage.read(id, 0..u64::MAX).await
}

async fn summary_of(storage: Handle<'_>, id: &str) -> Result<Option<Summary>, StorageError> {
    let all = storage.list(&Query::first(usize::MAX)).await?;
    let listed = all.into_iter().find(|listing| listing.id == id).map(|listing| listing.summary);
    assert_eq!(storage.summary(id).await?, listed, "a list has the same summary");
    Ok(listed)
}

#[track_caller]
fn assert_fails<T>(result: Result<T, StorageError>, kind: StorageErrorKind) {
    match result {
        Ok(_) => panic!("the call succeeded, but must fail with {kind:?}"),
        Err(error) => assert_eq!(error.kind(), kind, "{error}"),
    }
}
