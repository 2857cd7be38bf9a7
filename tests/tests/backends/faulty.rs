use crate::records::{fill, record};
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
        claim.append(record(1, 8), None).await.unwrap();
        let error = claim.append(record(2, 8), None).await.unwrap_err();
        assert_eq!(error.kind(), StorageErrorKind::Transient);
        assert_eq!(storage.last("t").await.unwrap(), Some(record(last, 8)));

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
    let append = tokio::spawn(async move { claim.append(record(1, 8), None).await });
    gate.reached().await;
    assert_eq!(storage.last("t").await.unwrap(), Some(record(0, 8)));
    gate.open();
    append.await.unwrap().unwrap();
    assert_eq!(storage.last("t").await.unwrap(), Some(record(1, 8)));
}
