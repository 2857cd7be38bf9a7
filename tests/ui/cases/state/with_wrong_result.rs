use agentflow::prelude::*;

fn keep_best(best: &mut u32, new: u32) -> u32 {
    new.max(*best)
}

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(with = keep_best)]
    best: u32,
}

fn main() {
    let _ = ResearchUpdate::default();
}
