#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn draft(_: &Research) -> Result<ResearchUpdate> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> draft;
        draft -> if state.tokens { END } else { fetch(state.draft.clone()) };
        #[timeout(5)]
        fetch(String) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
