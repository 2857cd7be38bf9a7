#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

graph! {
    Flow<Research> {
        START -> fetch(state.draft.as_str().into());
        fetch(std::rc::Rc<str>) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
