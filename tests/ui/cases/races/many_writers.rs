#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn outline(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> [a, b, c, d];
        a = outline -> END;
        b = outline -> END;
        c = outline -> END;
        d = outline -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
