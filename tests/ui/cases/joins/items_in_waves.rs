#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [plan, fetch(state.draft.clone())];
        plan -> fetch(state.topic.clone());
        fetch(String) -> write;
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
