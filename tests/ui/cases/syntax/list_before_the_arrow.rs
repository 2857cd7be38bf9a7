#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [plan, recall];
        [plan, recall] -> write;
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
