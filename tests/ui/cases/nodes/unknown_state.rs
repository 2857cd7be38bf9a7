#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Reserch> {
        START -> plan -> write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
