#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> [recall, plan];
        recall -> write;
        plan -> search -> write;
        write -> if state.approved { END } else { [recall, plan] };
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
