//! Graphs that must compile, and how they run.

mod attributes;
mod generated;
mod innocent;
mod manual;
mod rules;

use agentflow::prelude::*;

#[derive(State, Default, Clone, Debug, Serialize, Deserialize)]
struct Trail {
    urls: Vec<String>,
    draft: String,
    /// The step and the name of each task that ran.
    #[reducer(append)]
    visits: Vec<(u64, String)>,
}

impl Trail {
    fn with_urls(urls: &[&str]) -> Self {
        Self { urls: urls.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    fn runs(&self, node: &str) -> usize {
        self.visits.iter().filter(|(_, name)| name == node).count()
    }

    /// Such as `"a | b c | d"`, where `b` and `c` shared a step.
    fn steps(&self) -> String {
        let names = |step: &[(u64, String)]| Vec::from_iter(step.iter().map(|it| &*it.1)).join(" ");
        Vec::from_iter(self.visits.chunk_by(|a, b| a.0 == b.0).map(names)).join(" | ")
    }
}

type Visit = Result<Update![Trail: visits]>;

fn visit<D>(name: impl ToString, cx: &Ctx<D>) -> (u64, String) {
    (cx.step(), name.to_string())
}

macro_rules! nodes {
    ($($name:ident)*) => {$(
        async fn $name<D>(_: &Trail, cx: &Ctx<D>) -> Visit {
            Ok(Trail::update().visits([visit(stringify!($name), cx)]))
        }
    )*};
}

use nodes;

nodes!(a b c d e fork meet last);

async fn fetch<D>(_: &Trail, url: &str, cx: &Ctx<D>) -> Visit {
    Ok(Trail::update().visits([visit(url, cx)]))
}
