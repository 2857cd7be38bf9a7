#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [write, for url in &state.urls { fetch(url.clone()) }];
        fetch(String) -> write;
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
