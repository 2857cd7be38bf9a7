use agentflow::prelude::*;

#[derive(State)]
struct Research {
    topic: Topic,
}

fn main() {}
