#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

struct Models;

async fn draft(_: &Research, _: &Ctx<Models>) -> Result<ResearchUpdate> {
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
