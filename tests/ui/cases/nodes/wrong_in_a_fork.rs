#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn draft(_: &Research, _: &Ctx) -> Result<String> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> [draft, plan];
        draft -> END;
        plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
