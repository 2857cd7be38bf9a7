use crate::records::{fill, record, step};
use agentflow::{
    checkpoint::{Checkpointer, Memory, StorageErrorKind},
    testing::{Faulty, Method, When, conformance},
};

#[tokio::test]
async fn without_faults_it_conforms() {
    let storage = Faulty::new(Memory::new());
    conformance::check(&storage, &storage.clone()).await;
}

#[tokio::test]
#[should_panic(expected = "an injected fault")]
async fn the_conformance_suite_fails_a_back_end_that_cannot_trim() {
    let storage = Faulty::new(Memory::new());
    storage.fail_from(Method::Trim, 1, When::Before, StorageErrorKind::Other);
    conformance::check(&storage, &storage.clone()).await;
}

#[tokio::test]
async fn a_failed_call_lands_only_if_the_fault_comes_after() {
    for (when, last) in [(When::Before, 1), (When::After, 2)] {
        let storage = Faulty::new(Memory::new());
        let claim = fill(&storage, "t", 1, 8).await;
        storage.fail(Method::Append, 2, when, StorageErrorKind::Transient);
        claim.commit(&step(record(1, 8))).await.unwrap();
        let error = claim.commit(&step(record(2, 8))).await.unwrap_err();
        assert_eq!(error.kind(), StorageErrorKind::Transient);
        assert_eq!(storage.head("t").await.unwrap().map(|head| head.last), Some(record(last, 8)));

        let appended: Vec<_> =
            storage.take_calls().into_iter().filter_map(|call| call.entry).collect();
        assert_eq!(appended, [0, 1, 2].map(|seq| record(seq, 8)));
        assert_eq!(storage.count(Method::Append), 0);
    }
}

#[tokio::test]
async fn a_held_call_waits_for_its_gate() {
    let storage = Faulty::new(Memory::new());
    let claim = fill(&storage, "t", 1, 8).await;
    let gate = storage.hold(Method::Append, 1, When::Before);
    let append = tokio::spawn(async move { claim.commit(&step(record(1, 8))).await });
    gate.reached().await;
    assert_eq!(storage.head("t").await.unwrap().map(|head| head.last), Some(record(0, 8)));
    gate.open();
    append.await.unwrap().unwrap();
    assert_eq!(storage.head("t").await.unwrap().map(|head| head.last), Some(record(1, 8)));
}

#[tokio::test]
async fn it_counts_bytes_and_records_what_was_read_back() {
    let storage = Faulty::new(Memory::new());
    fill(&storage, "t", 5, 10).await.release().await.unwrap();
    assert_eq!((storage.bytes_read(), storage.bytes_written()), (0, 50));
    storage.take_calls();

    storage.read("t", 1..99).await.unwrap();
    storage.read_back("t", 0..99, 25).await.unwrap();
    storage.claim("t").await.unwrap();
    let calls = storage.calls().into_iter().map(|call| (call.method, call.range, call.bytes_read));
    let expected = [
        (Method::Read, Some(1..99), 40),
        (Method::Read, Some(3..5), 20),
        (Method::Claim, None, 10),
    ];
    assert_eq!(calls.collect::<Vec<_>>(), expected);
}
