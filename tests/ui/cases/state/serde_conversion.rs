use agentflow::prelude::*;

#[derive(State, Deserialize)]
#[serde(from = "String")]
struct Research {
    topic: String,
}

impl From<String> for Research {
    fn from(topic: String) -> Self {
        Self { topic }
    }
}

fn main() {}
