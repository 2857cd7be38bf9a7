use crate::{
    local::{local_tests, walk},
    processes::{assert_finishes, kills},
    records::{fill, record, step},
    runner::Runner,
};
use agentflow::checkpoint::{Checkpointer, Sqlite, StorageErrorKind};
use agentflow_tests::{
    place::Place,
    workloads::{Counter, STEPS, Watcher},
};
use futures_util::future::join_all;
use rusqlite::Connection;
use std::fs;
use tempfile::TempDir;

local_tests!(Place::sqlite);

/// A database, and someone else's connection to it.
async fn shared() -> (TempDir, Sqlite, Connection) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    (folder, Sqlite::open(&path).await.unwrap(), Connection::open(path).unwrap())
}

#[tokio::test]
async fn killed_runners_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    kills(&Place::sqlite(&folder), 200).await;
}

#[tokio::test]
async fn killed_runners_lose_no_queued_input_context_or_branch() {
    let folder = tempfile::tempdir().unwrap();
    crate::errands::kills(&Place::sqlite(&folder), 200).await;
}

#[tokio::test]
async fn a_lock_fails_writes_as_transient_and_holds_up_no_reader() {
    let (folder, storage, other) = shared().await;
    let claim = fill(&storage, "t", 1, 8).await;
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let error = claim.commit(&step(record(1, 8))).await.unwrap_err();
    assert_eq!(error.kind(), StorageErrorKind::Transient, "{error}");
    assert_eq!(storage.head("t").await.unwrap().map(|head| head.last), Some(record(0, 8)));
    assert_eq!(
        Place::sqlite(&folder).open().await.head("t").await.unwrap().map(|head| head.last),
        Some(record(0, 8))
    );
    other.execute_batch("COMMIT").unwrap();
    claim.commit(&step(record(1, 8))).await.unwrap();
}

#[tokio::test]
async fn locked_by_another_process_the_commit_is_retried_and_the_node_is_not() {
    let (folder, storage, other) = shared().await;
    let mut runner = Runner::counting(&Place::sqlite(&folder), "t", 3).await;
    runner.reaches(3).await;
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    runner.proceed().await;
    // Two writes of our own time out, so the runner's has had the time to fail too.
    for _ in 0..2 {
        assert_eq!(storage.claim("u").await.err().unwrap().kind(), StorageErrorKind::Transient);
    }
    other.execute_batch("COMMIT").unwrap();
    let expected = (4..STEPS).map(|count| format!("node {count}")).chain(["done".to_owned()]);
    assert_eq!(runner.rest().await, expected.collect::<Vec<_>>());
    let thread = Counter::new(Watcher::default()).checkpointer(storage).thread("t");
    assert_finishes(&thread, STEPS).await;
}

#[tokio::test]
async fn one_failing_write_does_not_fail_those_that_share_its_commit() {
    let (_folder, storage, other) = shared().await;
    let claims =
        join_all((0..50).map(async |id| fill(&storage, &id.to_string(), 1, 8).await)).await;
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON agentflow_records
        WHEN length(NEW.bytes) = 30 BEGIN SELECT RAISE(ROLLBACK, 'refused'); END";
    other.execute_batch(refuse).unwrap();
    let appends = claims
        .iter()
        .enumerate()
        .map(async |(length, claim)| claim.commit(&step(record(1, length))).await);
    for (length, result) in join_all(appends).await.into_iter().enumerate() {
        let last = storage.head(&length.to_string()).await.unwrap().map(|head| head.last).unwrap();
        assert_eq!(
            (result.is_ok(), last),
            if length == 30 { (false, record(0, 8)) } else { (true, record(1, length)) }
        );
    }
}

#[tokio::test]
async fn a_thousand_steps_stay_small_on_disk_and_closing_leaves_one_whole_file() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Sqlite::open(folder.path().join("runs.db")).await.unwrap();
    let _claim = fill(&storage, "t", 1000, 1180).await;
    let size: u64 = walk(folder.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(size < 2_500_000, "{size} bytes");

    storage.close().await.unwrap();
    let copy = tempfile::tempdir().unwrap();
    fs::copy(folder.path().join("runs.db"), copy.path().join("runs.db")).unwrap();
    assert_eq!(
        Place::sqlite(&copy).open().await.head("t").await.unwrap().map(|head| head.last),
        Some(record(999, 1180))
    );
}

#[tokio::test]
async fn it_lives_beside_other_tables_and_refuses_a_newer_schema() {
    let folder = tempfile::tempdir().unwrap();
    let other = Connection::open(folder.path().join("runs.db")).unwrap();
    other.execute_batch("CREATE TABLE threads (id); PRAGMA user_version = 7").unwrap();
    fill(&Place::sqlite(&folder).open().await, "t", 1, 8).await;
    assert_eq!(other.query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(7));

    other.execute_batch("UPDATE agentflow_schema SET version = 3").unwrap();
    let error = Place::sqlite(&folder).refusal().await.to_string();
    assert!(error.contains("schema version 3"), "{error}");
}

#[tokio::test]
async fn a_bad_path_is_named_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("notes.txt"), "not a database").unwrap();
    let cases =
        [("notes.txt", "not a database"), ("missing/runs.db", "No such file"), (".", "a folder")];
    let cases = cases.map(|(name, cause)| (folder.path().join(name), cause));
    for (path, cause) in cases.into_iter().chain([(":memory:".into(), "`Memory`")]) {
        let error = Sqlite::open(&path).await.unwrap_err().to_string();
        assert!(error.contains(path.to_str().unwrap()) && error.contains(cause), "{error}");
    }
    assert_eq!(fs::read(folder.path().join("notes.txt")).unwrap(), b"not a database");
}

#[test]
fn a_handle_and_its_claims_outlive_their_runtime() {
    let runtime = || tokio::runtime::Runtime::new().unwrap();
    let (_folder, storage, _) = runtime().block_on(shared());
    drop(runtime().block_on(fill(&storage, "t", 1, 8)));
    runtime()
        .block_on(async { storage.claim("t").await?.claim.commit(&step(record(1, 8))).await })
        .unwrap();
}

#[tokio::test]
async fn a_record_is_synced_though_the_claim_before_it_is_not() {
    let (_folder, storage, other) = shared().await;
    let spy = "CREATE TABLE seen (level);
        CREATE TRIGGER on_claim AFTER INSERT ON agentflow_claims
            BEGIN INSERT INTO seen SELECT synchronous FROM pragma_synchronous; END;
        CREATE TRIGGER on_record AFTER INSERT ON agentflow_records
            BEGIN INSERT INTO seen SELECT synchronous FROM pragma_synchronous; END";
    other.execute_batch(spy).unwrap();
    let _claims = [fill(&storage, "t", 2, 8).await, fill(&storage, "u", 1, 8).await];
    let levels = "SELECT group_concat(level) FROM seen";
    // 1 is NORMAL, and 2 is FULL.
    assert_eq!(other.query_row(levels, [], |row| row.get::<_, String>(0)).unwrap(), "1,2,2,1,2");
}
