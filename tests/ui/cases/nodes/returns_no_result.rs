#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn draft(_: &Research, _: &Ctx) -> ResearchUpdate {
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
