//! The code that `docs/graphs.md` quotes.

use agentflow::prelude::*;
use std::time::Duration;

#[derive(State, Default)]
pub struct Research {
    topic: String,
    urls: Vec<String>,
    approved: bool,
    #[reducer(append)]
    notes: Vec<String>,
    #[reducer(sum)]
    tokens: u64,
}

pub struct Deps {
    site: &'static str,
}

graph! {
    /// Researches a topic until a person approves the draft.
    pub Researcher<Research, Deps> {
        START -> plan;
        plan -> [recall, for url in &state.urls { fetch(url.clone()) }];
        recall = memory::recall -> write;
        #[retry(3)] #[timeout(Duration::from_secs(30))] #[concurrency(8)]
        fetch(String) -> write;
        #[join]
        write -> review;
        review -> if state.approved { END } else { plan };
    }
}

async fn plan(state: &Research, cx: &Ctx<Deps>) -> Result<ResearchUpdate> {
    Ok(Research::update().urls([format!("{}/{}", cx.deps().site, state.topic)]))
}

async fn fetch(_: &Research, url: &str, _: &Ctx<Deps>) -> Result<Update![Research: notes, tokens]> {
    Ok(Research::update().notes([format!("read {url}")]).tokens(12))
}

mod memory {
    use super::*;

    pub async fn recall(_: &Research, _: &Ctx<Deps>) -> Result<Update![Research: notes]> {
        Ok(Research::update().notes(["recalled".to_owned()]))
    }
}

async fn write(_: &Research, _: &Ctx<Deps>) -> Result<Update![Research: tokens]> {
    Ok(Research::update().tokens(100))
}

async fn review(state: &Research, _: &Ctx<Deps>) -> Result<ResearchUpdate> {
    Ok(Research::update().approved(!state.notes.is_empty()))
}

#[tokio::test]
async fn the_researcher_runs() {
    let initial = Research { topic: "tides".into(), ..Research::default() };
    let done = Researcher::new(Deps { site: "wiki" }).run(initial).await.unwrap();
    assert_eq!(done.notes, ["recalled", "read wiki/tides"]);
    assert_eq!(done.tokens, 112);
}

#[test]
fn select_tests_one_rule() {
    let deps = Deps { site: "wiki" };
    let state = Research { urls: vec!["a".into()], ..Research::default() };
    let tasks = Researcher::new(deps).select(ResearcherNode::Plan, &state);
    assert_eq!(tasks, [ResearcherTask::Recall, ResearcherTask::Fetch("a".into())]);
}

#[tokio::test]
async fn a_supervisor_waits_for_its_longer_branch() {
    use crate::{Trail, Visit, nodes, visit};

    nodes!(lead search draft polish);

    graph! {
        Team<Trail> {
            START -> lead;
            #[join]
            lead -> if state.runs("lead") > 1 { END } else { [search, draft] };
            search -> lead;
            draft -> polish -> lead;
        }
    }
    let done = Team::new().run(Trail::default()).await.unwrap();
    assert_eq!(done.steps(), "lead | search draft | polish | lead");
}
