//! A public graph that uses every form of rule, under every lint.

use flow::prelude::*;
use std::{collections::BTreeMap, future::ready, time::Duration};

/// The state.
#[derive(State, Debug, Default)]
pub struct Survey {
    /// What to read.
    pub urls: Vec<String>,
    /// Whether to stop.
    pub done: bool,
    /// A share.
    #[reducer(max(from_default))]
    pub best: f64,
    /// How often each was read.
    #[reducer(merge(sum))]
    pub reads: BTreeMap<String, u32>,
}

/// The deps.
#[derive(Debug)]
pub struct Limits {
    /// The limit for each try.
    pub each: Duration,
}

async fn read(_: &Survey, url: &str, _: &Ctx<Limits>) -> Result<Update![Survey: reads, best]> {
    ready(Ok(Survey::update().reads([(url.to_owned(), 1)]).best(0.5))).await
}

async fn finish(_: &Survey, _: &Ctx<Limits>) -> Result<SurveyUpdate> {
    ready(Ok(Survey::update().done(true))).await
}

graph! {
    /// Reads each URL.
    pub Surveyor<Survey, Limits> {
        START -> [
            finish,
            for url in &state.urls { if !url.is_empty() { read(url.clone()) } } else { END },
        ];
        #[retry(1)] #[timeout(deps.each)] #[concurrency(2)] #[spawn] #[memo] #[alias(get)]
        #[on_error(|_| -> Update![Survey: reads] { Survey::update() })]
        read(String) -> finish;
        #[join] #[subgraph(Idle)]
        finish -> match state.urls.first() {
            Some(_) if !state.done => finish,
            Some(_) => END,
            None => if state.done { END } else { END },
        };
    }
}

graph! {
    pub Idle<Survey> { START -> END; }
}

#[cfg(test)]
#[tokio::test]
async fn it_runs() -> Result<(), flow::Error> {
    let survey = Survey { urls: vec!["x".to_owned(), "x".to_owned()], ..Survey::default() };
    let done = Surveyor::new(Limits { each: Duration::from_secs(9) }).run(survey).await?;
    assert_eq!((done.done, done.reads.get("x")), (true, Some(&2)));
    Ok(())
}
