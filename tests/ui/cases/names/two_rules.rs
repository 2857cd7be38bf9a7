#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> write;
        write -> END;
        plan -> review;
        review -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
