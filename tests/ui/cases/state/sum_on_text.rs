use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(sum)]
    draft: String,
}

fn main() {
    let _ = ResearchUpdate::default();
}
