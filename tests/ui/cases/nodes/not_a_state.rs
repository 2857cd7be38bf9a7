#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

struct Invoice;

async fn draft(_: &Invoice, _: &Ctx) -> Result<()> {
    todo!()
}

graph! {
    Flow<Invoice> {
        START -> draft -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Invoice);
}
