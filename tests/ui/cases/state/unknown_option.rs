use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[state(per_step)]
    approved: bool,
}

fn main() {
    let _ = ResearchUpdate::default();
}
