#[path = "../fixture.rs"]
mod fixture;
use fixture::*;

/// Multiplies the edges by four for each `x`.
macro_rules! grow {
    (x $($x:ident)*; $($edge:ident)*) => { grow!($($x)*; $($edge $edge $edge $edge)*); };
    (; $($edge:ident)*) => { graph! { Flow<Research> { START -> [$($edge),*]; plan -> END; } } };
}

grow!(x x x x x x; plan plan);

fn main() {
    let _ = Flow::new().run(Research::default());
}
