use agentflow::prelude::*;

#[derive(State)]
enum Phase {
    Planning,
}

fn main() {}
