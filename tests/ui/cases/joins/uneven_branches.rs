#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [recall, plan];
        recall -> write;
        plan -> search -> write;
        write -> review -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
