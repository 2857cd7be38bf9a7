use agentflow::prelude::*;

#[derive(State, Default, Serialize, Deserialize)]
struct Research {
    #[reducer(min)]
    cheapest: u32,
}

fn main() {}
