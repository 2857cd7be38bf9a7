#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn outline(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

async fn polish(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> [plan, recall];
        plan -> outline -> END;
        recall -> polish -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
