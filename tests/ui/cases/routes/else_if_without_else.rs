#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> if state.approved { END } else if state.urls.is_empty() { write };
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
