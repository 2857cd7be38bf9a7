#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

fn give_up(_: NodeError) -> String {
    todo!()
}

graph! {
    Flow<Research> {
        START -> plan;
        #[on_error(give_up)]
        plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
