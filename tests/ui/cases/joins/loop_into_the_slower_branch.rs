#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [recall, plan];
        recall -> write;
        plan -> search -> review -> write;
        write -> if state.approved { END } else { review };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
