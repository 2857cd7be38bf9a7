#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        START -> write;
        plan -> END;
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
