use agentflow::prelude::*;

#[derive(State)]
#[state(version = 2)]
struct Research {
    topic: String,
}

fn main() {}
