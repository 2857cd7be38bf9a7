use agentflow::prelude::*;

#[derive(State, Default, Serialize, Deserialize)]
struct Research {
    #[reducer(max)]
    score: f64,
}

fn main() {}
