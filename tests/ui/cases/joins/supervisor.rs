#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> if state.approved { END } else { [recall, search] };
        recall -> plan;
        search -> write -> plan;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
