#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> end;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
