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

#[tokio::test]
async fn a_killed_holder_is_taken_over() {
    let storage = Memory::new();
    conformance::check_takeover(&storage, &storage, async |id| storage.kill_holder(id)).await;
}

#[tokio::test]
async fn a_watch_is_woken_and_does_not_poll() {
    let storage = Memory::new();
    crate::watches::wake_at_news_alone(&storage, &storage).await;
}
