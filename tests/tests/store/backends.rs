use agentflow::{checkpoint::Sqlite, store::Store, testing::conformance};

#[tokio::test]
async fn memory_conforms() {
    let store = Store::memory();
    conformance::check_store(&store, &store.clone()).await;
}

#[tokio::test]
async fn sqlite_conforms_beside_its_checkpointer_and_outlives_it() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || {
        let checkpointer = Sqlite::open(folder.path().join("runs.db")).await.unwrap();
        (Store::sqlite(&checkpointer).await.unwrap(), checkpointer)
    };
    let (first, second) = tokio::join!(open(), open());
    tokio::join!(
        conformance::check_store(&first.0, &second.0),
        conformance::check(&first.1, &second.1)
    );
    first.0.root().put("kept", &7).await.unwrap();
    drop((first, second));
    assert_eq!(open().await.0.root().get("kept").await.unwrap(), Some(7));
}
