#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> plan;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
