#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> step1;
        step1 = plan -> step_1;
        step_1 = write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
