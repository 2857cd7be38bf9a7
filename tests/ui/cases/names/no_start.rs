#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        plan -> write;
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
