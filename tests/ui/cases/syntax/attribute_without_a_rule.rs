#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan -> END;
        #[join]
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
