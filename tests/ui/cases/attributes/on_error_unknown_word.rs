#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> plan;
        #[on_error(Err, panic)]
        plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
