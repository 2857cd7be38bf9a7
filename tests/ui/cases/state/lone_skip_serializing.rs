use agentflow::prelude::*;

#[derive(State, Default, Serialize, Deserialize)]
struct Research {
    #[serde(skip_serializing)]
    token: String,
}

fn main() {}
