use agentflow::prelude::*;

#[derive(State, Default, serde::Serialize, serde::Deserialize)]
struct Research {
    #[reducer(merge(sum))]
    hits: std::collections::BTreeMap<String, String>,
}

fn main() {
    let _ = ResearchUpdate::default();
}
