#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn draft(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    let mut update: Update![Research: draft] = Research::update();
    update.approved = Some(true);
    Ok(update)
}

graph! {
    Flow<Research> {
        START -> draft -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
