#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> write;
        write -> review;
        review -> if state.approved { write } else { review };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
