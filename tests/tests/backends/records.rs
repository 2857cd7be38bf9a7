//! Records to write, and checks that need only one process.

use agentflow::{
    checkpoint::{
        Checkpointer, Claim, Commit, Entry, MAX_ID_BYTES, Message, Standing, StorageErrorKind,
        Topic,
    },
    prelude::*,
};
use agentflow_tests::workloads::{Payment, Tally, Watcher};
use std::time::SystemTime;

pub fn record(seq: u64, length: usize) -> Entry {
    Entry { seq, bytes: seq.to_le_bytes().into_iter().cycle().take(length).collect() }
}

pub fn running() -> Standing {
    Standing::new("Graph", Status::Running, SystemTime::UNIX_EPOCH)
}

pub fn step(entry: Entry) -> Commit {
    let mut commit = Commit::default();
    commit.entries.push(entry);
    commit
}

pub fn message(id: u64, bytes: &[u8]) -> Message {
    Message::new(id, Topic::QUEUE, bytes)
}

/// Claims a new thread, and gives it `count` records of `length` bytes.
pub async fn fill(
    storage: &dyn Checkpointer,
    id: &str,
    count: u64,
    length: usize,
) -> Box<dyn Claim> {
    let claim = storage.claim(id).await.unwrap().claim;
    for seq in 0..count {
        let mut commit = step(record(seq, length));
        commit.standing = (seq == 0).then(running);
        claim.commit(&commit).await.unwrap();
    }
    claim
}

pub async fn is_busy(storage: &dyn Checkpointer, id: &str) -> bool {
    match storage.claim(id).await {
        Ok(claimed) => claimed.claim.release().await.map(|()| false).unwrap(),
        Err(error) => {
            assert_eq!(error.kind(), StorageErrorKind::Busy, "{error}");
            true
        }
    }
}

pub async fn any_string_names_a_thread(storage: impl Checkpointer) {
    let app = Payment::new(Watcher::default()).checkpointer(storage);
    let longest = "é".repeat(MAX_ID_BYTES / 2);
    let mut ids = ["t", "T", "t/", "t/u", "t\0", "..", "../t", "'\";--", "%74", "線", &longest];
    let mut questions = Vec::new();
    for (count, id) in (0..).zip(ids) {
        let Ok(Outcome::Paused(pause)) = app.thread(id).run(Tally::update().count(count)).await
        else {
            panic!("{id:?} did not pause");
        };
        questions.push(pause.questions[0].id.clone());
    }
    for ((count, id), question) in (0..).zip(ids).zip(questions) {
        let outcome = app.thread(id).answer(&question, true).await.unwrap();
        assert!(matches!(outcome, Outcome::Done(state) if state.count == count + 1), "{id:?}");
    }
    for refused in [String::new(), format!("{longest}x")] {
        let error = app.thread(refused).run(Tally::update()).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
    }
    ids.sort_unstable();
    let listed = app.threads().await.unwrap();
    assert_eq!(listed.iter().map(|listing| &listing.id).collect::<Vec<_>>(), ids);
}
