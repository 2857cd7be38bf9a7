#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [write, review];
        #[join]
        write -> if state.approved { END } else { review };
        #[join]
        review -> if state.approved { END } else { write };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
