#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow {
        START -> plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
