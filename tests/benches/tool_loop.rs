//! What the tool loop adds to a turn, and what it stores: the median of five conversations.

use agentflow::checkpoint::{Memory, Sqlite};
use agentflow_tests::chatter::{Cost, Shape, converse};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    println!("| shape | back end | turns | time a turn | text | stored |");
    for shape in [Shape::OneRun, Shape::RunPerTurn] {
        for turns in [100, 1000] {
            let (mut in_memory, mut on_disk) = (Vec::new(), Vec::new());
            for _ in 0..5 {
                let folder = tempfile::tempdir().unwrap();
                let sqlite = Sqlite::open(folder.path().join("chat.db")).await.unwrap();
                in_memory.push(converse(Memory::new(), shape, turns).await);
                on_disk.push(converse(sqlite, shape, turns).await);
            }
            for (back_end, mut costs) in [("Memory", in_memory), ("Sqlite", on_disk)] {
                costs.sort_by_key(|cost| cost.took);
                let Cost { text, stored, took } = costs[2];
                let turn = took / turns;
                println!("| {shape:?} | {back_end} | {turns} | {turn:.2?} | {text} | {stored} |");
            }
        }
    }
}
