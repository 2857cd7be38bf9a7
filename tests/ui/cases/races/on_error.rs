#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn outline(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

fn give_up(_: NodeError) -> Update![Research: draft] {
    todo!()
}

graph! {
    Flow<Research> {
        START -> [outline, plan];
        outline -> END;
        #[on_error(give_up)]
        plan -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
