#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> [review, if state.approved { write } else { search }];
        review -> END;
        write -> plan;
        search -> plan;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
