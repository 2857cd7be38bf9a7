use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(union)]
    approved: bool,
}

fn main() {
    let _ = ResearchUpdate::default();
}
