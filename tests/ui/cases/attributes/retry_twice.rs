#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        #[retry(3)]
        #[retry(5)]
        plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
