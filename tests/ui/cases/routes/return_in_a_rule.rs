#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> fetch(match state.urls.first() {
            Some(url) => url.clone(),
            None => return,
        });
        fetch(String) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
