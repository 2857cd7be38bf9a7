use agentflow::prelude::*;

#[derive(State, Default, Serialize, Deserialize)]
struct Research {
    #[serde(skip_deserializing)]
    token: String,
}

fn main() {}
