#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> wrtie;
        write -> if state.approved { END };
        review -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
