#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

fn draft(_: &Research, _: &Ctx) -> Result<ResearchUpdate> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> draft -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
