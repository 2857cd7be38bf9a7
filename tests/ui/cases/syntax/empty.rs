agentflow::graph! {}

fn main() {}
