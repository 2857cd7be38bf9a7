#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> write(state.draft.clone());
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
