use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(upsert)]
    notes: Vec<String>,
}

fn main() {
    let _ = ResearchUpdate::default();
}
