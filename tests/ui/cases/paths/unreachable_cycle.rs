#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan -> END;
        write -> review;
        review -> if state.approved { END } else { write };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
