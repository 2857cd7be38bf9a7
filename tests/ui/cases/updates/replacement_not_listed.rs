#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn draft(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    Ok(Research::update().replace_notes([]))
}

graph! {
    Flow<Research> {
        START -> draft -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
