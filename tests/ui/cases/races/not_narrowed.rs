#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn outline(_: &Research, _: &Ctx) -> Result<ResearchUpdate> {
    todo!()
}

async fn polish(_: &Research, _: &Ctx) -> Result<ResearchUpdate> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> [outline, polish];
        outline -> END;
        polish -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
