use agentflow::prelude::*;

fn keep_best(_: &mut String, _: u32) {}

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(with = keep_best)]
    best: u32,
}

fn main() {
    let _ = ResearchUpdate::default();
}
