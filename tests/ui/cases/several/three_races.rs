#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

async fn outline(_: &Research, _: &Ctx) -> Result<Update![Research: draft]> {
    todo!()
}

async fn approve(_: &Research, _: &Ctx) -> Result<Update![Research: approved]> {
    todo!()
}

async fn retitle(_: &Research, _: &Ctx) -> Result<Update![Research: topic]> {
    todo!()
}

graph! {
    Flow<Research> {
        START -> [a, b, c, d, e, f];
        a = outline -> END;
        b = outline -> END;
        c = approve -> END;
        d = approve -> END;
        e = retitle -> END;
        f = retitle -> END;
    }
}

fn main() {
    let _ = Flow::new().run(Research::default());
}
