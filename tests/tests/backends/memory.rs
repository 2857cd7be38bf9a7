use agentflow::{checkpoint::Memory, testing::conformance};

#[tokio::test]
async fn conforms() {
    let storage = Memory::new();
    conformance::check(&storage, &storage.clone()).await;
}
