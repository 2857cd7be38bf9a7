#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    #[retry(3)]
    Flow<Research> {
        START -> plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
