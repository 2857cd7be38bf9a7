use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(max)]
    seen: Option<std::collections::HashSet<u32>>,
}

fn main() {
    let _ = ResearchUpdate::default();
}
