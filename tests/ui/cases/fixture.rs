//! A state, and nodes that cannot race, for the cases to wire up wrongly.
#![allow(dead_code, unused_imports)]

pub use agentflow::prelude::*;

#[derive(State, Default)]
pub struct Research {
    pub topic: String,
    pub urls: Vec<String>,
    pub draft: String,
    pub approved: bool,
    pub verdict: Verdict,
    #[reducer(append)]
    pub notes: Vec<String>,
    #[reducer(sum)]
    pub tokens: u64,
}

#[derive(Default)]
pub enum Verdict {
    #[default]
    Good,
    Thin,
    Wrong,
}

pub async fn plan(_: &Research, _: &Ctx) -> Result<Update![Research: notes]> {
    Ok(Research::update())
}

pub use {plan as recall, plan as review, plan as search};

pub async fn write(_: &Research, _: &Ctx) -> Result<Update![Research: tokens]> {
    Ok(Research::update())
}

pub async fn fetch(_: &Research, _: &str, _: &Ctx) -> Result<Update![Research: notes]> {
    Ok(Research::update())
}
