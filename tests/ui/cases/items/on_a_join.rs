#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> for url in &state.urls { fetch(url.clone()) } else { END };
        #[join]
        fetch(String) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
