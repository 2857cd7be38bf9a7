//! A graph whose state shows the context and the caller that each node saw. It also runs in memory.

use agentflow::prelude::*;
use std::time::Duration;

#[derive(State, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Case {
    /// The number of the last input, which decides what its run does.
    pub ticket: u32,
    #[reducer(append)]
    pub seen: Vec<String>,
    /// Written only by edits.
    #[reducer(append)]
    pub notes: Vec<String>,
    #[state(per_run)]
    #[reducer(sum)]
    pub laps: u32,
}

/// Who answers the questions.
#[derive(Clone, Copy)]
pub enum Answers {
    Caller,
    /// The nodes themselves, since a run in memory cannot pause.
    Nodes,
}

type Cx = Ctx<Answers>;
type Sees = Update![Case: seen];

pub fn input(ticket: u32) -> CaseUpdate {
    Case::update().ticket(ticket).seen([format!("input {ticket}")])
}

pub fn context(ticket: u32) -> String {
    format!("region {ticket}")
}

pub fn caller(ticket: u32) -> String {
    format!("user {ticket}")
}

pub fn answer(question: &str) -> String {
    question.to_uppercase()
}

/// Takes a while, so that a call can be dropped in a node. The padding brings snapshots about.
async fn line(what: &str, cx: &Cx) -> Result<String> {
    tokio::time::sleep(Duration::from_millis(10)).await;
    let (context, caller) = (cx.context::<String>()?, cx.caller().map(|it| &it.id));
    Ok(format!("{what} in {context} for {caller:?}{:100}", ""))
}

async fn ask_if(asks: bool, what: &str, cx: &Cx) -> Result<Sees> {
    let question = line(what, cx).await?;
    let reply = match cx.deps() {
        Answers::Caller if asks => cx.interrupt(what, &question).await?,
        _ => answer(&question),
    };
    Ok(Case::update().seen([reply]))
}

async fn open(_: &Case, cx: &Cx) -> Result<Update![Case: seen, laps]> {
    Ok(Case::update().seen([line("open", cx).await?]).laps(1))
}

async fn inner(state: &Case, cx: &Cx) -> Result<Sees> {
    ask_if(state.ticket.is_multiple_of(3), "inner", cx).await
}

graph! { Review<Case, Answers> { START -> open -> inner -> END; } }

async fn review(state: &Case, cx: &Cx) -> Result<Sees> {
    let initial = Case { ticket: state.ticket, ..Case::default() };
    Ok(Case::update().seen(cx.subgraph("review", Review::new(*cx.deps()), initial).await?.seen))
}

async fn outer(state: &Case, cx: &Cx) -> Result<Sees> {
    ask_if(state.ticket.is_multiple_of(2), "outer", cx).await
}

async fn close(state: &Case, cx: &Cx) -> Result<Sees> {
    if state.ticket % 5 == 4 {
        return Err(std::io::Error::other("the ticket is doomed").into());
    }
    Ok(Case::update().seen([line(&format!("close after {} laps", state.laps), cx).await?]))
}

graph! {
    pub Desk<Case, Answers> {
        START -> open -> [review, outer];
        #[subgraph(Review)]
        review -> close;
        outer -> close;
        close -> END;
    }
}

/// What a run in memory makes of the last input of `state`, with that input's context and caller.
pub async fn in_memory(state: &Case) -> Case {
    let (mut start, ticket) = (Case { laps: 0, ..state.clone() }, state.ticket);
    let input = state.seen.iter().rposition(|line| *line == format!("input {ticket}"));
    start.seen.truncate(input.unwrap() + 1);
    let run = Desk::new(Answers::Nodes).run(start);
    run.context(context(ticket)).caller(caller(ticket)).await.unwrap()
}
