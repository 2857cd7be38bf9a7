use agentflow::checkpoint::Memory;
use agentflow_tests::chatter::{Shape, converse};

#[tokio::test]
async fn stored_bytes_follow_the_text() {
    // A run loads its thread, so many runs are slow in a debug build. The benchmark has 1,000.
    for (shape, turns) in [(Shape::OneRun, 1000), (Shape::RunPerTurn, 300)] {
        let short = converse(Memory::new(), shape, turns / 10).await;
        let long = converse(Memory::new(), shape, turns).await;
        assert!(long.stored < 6 * long.text, "{shape:?}: {long:?}");
        assert!(long.stored < 15 * short.stored, "{shape:?}: {short:?} grew to {long:?}");
    }
}
