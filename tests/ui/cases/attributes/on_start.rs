#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        #[retry(3)]
        START -> plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
