#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

struct Models {
    calls: std::cell::Cell<u64>,
}

async fn draft(_: &Research, cx: &Ctx<Models>) -> Result<ResearchUpdate> {
    Ok(Research::update().tokens(cx.deps().calls.get()))
}

graph! {
    Flow<Research, Models> {
        START -> draft -> END;
    }
}

fn main() {
    let _ = Flow::new(Models { calls: 0.into() }).run(Research::default());
}
