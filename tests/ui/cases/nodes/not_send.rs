#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn draft(_: &Research, _: &Ctx) -> Result<ResearchUpdate> {
    let shared = std::rc::Rc::new(1);
    std::future::ready(()).await;
    Ok(Research::update().tokens(*shared))
}

graph! {
    Flow<Research> {
        START -> draft -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
