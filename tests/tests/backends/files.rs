use crate::{
    local::{local_tests, walk},
    processes::kills,
    records::{fill, message, record, step},
};
use agentflow::checkpoint::StorageErrorKind;
use agentflow_tests::place::Place;
use std::{fs, path::Path};

local_tests!(Place::files);

fn size(folder: &Path) -> u64 {
    let files = walk(folder).into_iter().filter(|path| path.is_file());
    files.map(|path| path.metadata().unwrap().len()).sum()
}

#[tokio::test]
async fn killed_runners_lose_nothing() {
    let folder = tempfile::tempdir().unwrap();
    kills(&Place::files(&folder), 50).await;
}

#[tokio::test]
async fn a_long_log_reads_and_trims_anywhere_and_gives_its_space_back() {
    const LENGTH: usize = 12_000;
    let folder = tempfile::tempdir().unwrap();
    let storage = Place::files(&folder).open().await;
    let claim = fill(&storage, "t", 302, LENGTH).await;
    let mut log: Vec<_> = (0..302).map(|seq| record(seq, LENGTH)).collect();
    let mut random = fastrand::Rng::with_seed(1);
    for first in [0, 1, 95, 96, 200, 299, 301] {
        log.retain(|entry| entry.seq >= first);
        log[0] = record(first, 10);
        claim.trim(log[0].clone(), &[]).await.unwrap();
        for range in [0..u64::MAX, random.u64(..150)..random.u64(150..310), first..first + 1] {
            let expected = log.iter().filter(|entry| range.contains(&entry.seq));
            assert!(
                storage.read("t", range.clone()).await.unwrap().iter().eq(expected),
                "{range:?}"
            );
        }
        assert!(size(folder.path()) < (log.len() * LENGTH + 10_000) as u64);
    }
    claim.commit(&step(record(302, 50_000))).await.unwrap();
    storage.post("t", message(1, &[0; 5000])).await.unwrap();
    claim.delete(None).await.unwrap();
    assert!(size(folder.path()) < 500, "{:?}", walk(folder.path()));
}

#[tokio::test]
async fn damage_and_a_newer_schema_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let storage = Place::files(&folder).open().await;
    let _claim = fill(&storage, "t", 1, 8).await;
    let head = walk(&folder.path().join("agentflow/threads")).remove(0);
    let bytes = fs::read(&head).unwrap();
    for length in [0, bytes.len() - 1] {
        fs::write(&head, &bytes[..length]).unwrap();
        let error = storage.head("t").await.unwrap_err();
        assert!(
            error.kind() == StorageErrorKind::Other && error.to_string().contains("damaged"),
            "{error}"
        );
    }
    fs::write(folder.path().join("agentflow/schema"), "3").unwrap();
    let error = Place::files(&folder).refusal().await.to_string();
    assert!(error.contains("schema version 3"), "{error}");
}
