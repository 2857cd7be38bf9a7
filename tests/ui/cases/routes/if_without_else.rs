#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> if state.approved { write };
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
