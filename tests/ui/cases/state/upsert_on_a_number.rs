use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(upsert(key = id))]
    tokens: u64,
}

fn main() {
    let _ = ResearchUpdate::default();
}
