#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> write, review;
        write -> END;
        review -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
