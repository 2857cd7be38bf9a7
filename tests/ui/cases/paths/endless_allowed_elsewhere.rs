#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        #[allow(endless)]
        plan -> write;
        write -> review -> write;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
