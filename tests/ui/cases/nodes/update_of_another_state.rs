#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

#[derive(State)]
struct Invoice {
    total: u32,
}

async fn draft(_: &Research, _: &Ctx) -> Result<InvoiceUpdate> {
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
