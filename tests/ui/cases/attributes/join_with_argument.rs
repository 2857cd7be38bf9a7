#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        #[join(all)]
        plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
