use agentflow::{checkpoint::Memory, testing::conformance};

#[tokio::test]
async fn conforms() {
    let storage = Memory::new();
    conformance::check(&storage, &storage.clone()).await;
}

#[tokio::test]
async fn any_string_names_a_thread() {
    crate::records::any_string_names_a_thread(Memory::new()).await;
}
