use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(upsert(key = id))]
    spans: Vec<std::ops::Range<u32>>,
}

fn main() {
    let _ = ResearchUpdate::default();
}
