#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [recall, search];
        recall -> write;
        search -> if state.notes.is_empty() { search } else { write };
        write -> if state.approved { END } else { [recall, search] };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
