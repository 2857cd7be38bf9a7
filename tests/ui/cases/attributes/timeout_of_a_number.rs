#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        #[timeout(30)]
        plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
