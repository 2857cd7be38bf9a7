use agentflow::prelude::*;

#[derive(State)]
struct Research<'a> {
    topic: &'a str,
}

fn main() {}
