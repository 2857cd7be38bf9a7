#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> if state.approved { END } else { publish };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
