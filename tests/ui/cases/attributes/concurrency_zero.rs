#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> for url in &state.urls { fetch(url.clone()) } else { END };
        #[concurrency(0)]
        fetch(String) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
