#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn outline(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

async fn polish(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

async fn draft(_: &Research, _: &Ctx) -> Result<String> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> draft -> missing -> [outline, polish];
        outline -> END;
        polish -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
