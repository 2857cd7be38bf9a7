#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn summarize(_: &Research, _: &str, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> for url in &state.urls { summarize(url.clone()) } else { END };
        summarize(String) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
