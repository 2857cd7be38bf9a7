#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

struct Invoice;

async fn draft(_: &Invoice, _: &Ctx) -> Result<ResearchUpdate> {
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
