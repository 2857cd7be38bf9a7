#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        plan -> write(state.tokens);
        write(u64) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
