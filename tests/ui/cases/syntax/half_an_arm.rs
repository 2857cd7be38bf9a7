#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> match state.verdict { Verdict::Good };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
