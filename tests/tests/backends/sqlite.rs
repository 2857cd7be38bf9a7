use agentflow::{checkpoint::Sqlite, testing::conformance};
use std::fs;

#[tokio::test]
async fn conforms() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let (first, second) = tokio::try_join!(Sqlite::open(&path), Sqlite::open(&path)).unwrap();
    conformance::check(&first, &second).await;
}

#[tokio::test]
async fn a_runner_whose_lock_file_is_gone_is_fenced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let first = Sqlite::open(&path).await.unwrap();
    let mut runners = fs::read_dir(folder.path().join("runs.db-runners")).unwrap();
    let lock_file = runners.next().unwrap().unwrap().path();
    let second = Sqlite::open(&path).await.unwrap();
    conformance::check_takeover(&first, &second, async |_| fs::remove_file(lock_file).unwrap())
        .await;
}
