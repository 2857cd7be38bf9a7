#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn summarize(_: &Research, _: &u32, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> [plan, recall];
        plan -> summarize(1);
        recall -> summarize(2);
        summarize(u32) -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
