#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> fetch(&state.draft);
        fetch(&str) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
