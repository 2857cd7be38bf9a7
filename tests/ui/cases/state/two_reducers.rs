use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(append)]
    #[reducer(last)]
    notes: Vec<String>,
}

fn main() {
    let _ = ResearchUpdate::default();
}
