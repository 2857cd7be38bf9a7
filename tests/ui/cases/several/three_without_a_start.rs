#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        plan -> [recall, write];
        recall -> write;
        #[retyr(3)]
        write -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
