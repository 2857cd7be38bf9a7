#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [plan, write];
        plan -> write;
        #[joins]
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
