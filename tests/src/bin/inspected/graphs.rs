//! Graphs with all that the inspector draws: loops, joins, items, subgraphs, waits and failures.

use agentflow::prelude::*;
use std::{collections::BTreeMap, time::Duration};

#[derive(State, Clone, Default, Serialize)]
pub struct Article {
    topic: String,
    queries: Vec<String>,
    #[reducer(append)]
    notes: Vec<String>,
    #[reducer(sum)]
    #[serde(rename = "tokensUsed")]
    tokens: u64,
    draft: String,
    checks: BTreeMap<String, bool>,
    #[state(per_run)]
    approved: bool,
}

async fn work(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

async fn plan(state: &Article, _: &Ctx) -> Result<ArticleUpdate> {
    work(40).await;
    let angles: &[_] = if state.draft.is_empty() { &["causes", "history"] } else { &["records"] };
    let queries: Vec<_> = angles.iter().map(|it| format!("{it} of {}", state.topic)).collect();
    Ok(Article::update().queries(queries).tokens(120))
}

async fn recall(_: &Article, _: &Ctx) -> Result<Update![Article: notes]> {
    work(10).await;
    Ok(Article::update().notes(["Readers like it short.".to_owned()]))
}

async fn search(_: &Article, query: &str, _: &Ctx) -> Result<Update![Article: notes, tokens]> {
    if query.contains("nowhere") {
        return Err(NodeError::permanent(std::io::Error::other("the index is <b>offline</b>")));
    }
    work(150).await;
    Ok(Article::update().notes([format!("Two sources on the {query}.")]).tokens(450))
}

async fn write(state: &Article, _: &Ctx) -> Result<ArticleUpdate> {
    work(90).await;
    let draft = format!("On {}, from {} notes.", state.topic, state.notes.len());
    Ok(Article::update().draft(draft).tokens(900))
}

async fn review(state: &Article, cx: &Ctx) -> Result<ArticleUpdate> {
    let Article { checks, approved, .. } =
        cx.subgraph("review", Review::new(), state.clone()).await?;
    Ok(Article::update().checks(checks).approved(approved))
}

async fn publish(_: &Article, _: &Ctx) -> Result<ArticleUpdate> {
    Ok(Article::update())
}

graph! {
    pub Researcher<Article> {
        START -> plan;
        plan -> [recall, for query in &state.queries { search(query.clone()) }];
        recall -> write;
        /// Looks one query up.
        search(String) -> write;
        #[join]
        write -> review;
        #[subgraph(Review)]
        review -> if state.approved { publish } else { plan };
        publish -> END;
    }
}

async fn fact_check(state: &Article, _: &Ctx) -> Result<ArticleUpdate> {
    if state.topic == "rumours" {
        return Err("nothing checks out".into());
    }
    Ok(Article::update().checks(BTreeMap::from([("sourced".to_owned(), state.notes.len() > 1)])))
}

async fn sign_off(state: &Article, cx: &Ctx) -> Result<ArticleUpdate> {
    let question = format!("Publish this draft? {}", state.draft);
    Ok(Article::update().approved(cx.interrupt("publish", &question).await?))
}

graph! {
    Review<Article> {
        START -> fact_check -> sign_off -> END;
    }
}

#[derive(State, Clone, Default)]
pub struct Order {
    account: u64,
    quantity: u32,
    receipt: Option<String>,
}

async fn count(state: &Order, cx: &Ctx) -> Result<OrderUpdate> {
    let shown = BTreeMap::from([("account", state.account)]);
    Ok(Order::update().quantity(cx.interrupt::<u32>("quantity", &shown).await?))
}

async fn charge(_: &Order, cx: &Ctx) -> Result<OrderUpdate> {
    Ok(Order::update().receipt(Some(cx.wait_for::<String>("paid").await?)))
}

async fn hang(_: &Order, cx: &Ctx) -> Result<OrderUpdate> {
    if cx.attempt() == 1 {
        return Err("no line".into());
    }
    std::future::pending().await
}

async fn delegate(state: &Order, cx: &Ctx) -> Result<OrderUpdate> {
    cx.subgraph("stuck", Stuck::new(), state.clone()).await?;
    Ok(Order::update())
}

graph! {
    pub Orders<Order> {
        START -> match state.account { 0 => delegate, _ => count };
        count -> charge -> END;
        #[subgraph(Stuck)]
        delegate -> END;
    }
}

graph! {
    Stuck<Order> {
        START -> hang;
        #[retry(1)]
        hang -> END;
    }
}

#[derive(State, Clone, Default)]
pub struct Tally {
    pub goal: usize,
    pub asks: bool,
    #[reducer(append)]
    lines: Vec<String>,
}

async fn add(state: &Tally, _: &Ctx) -> Result<TallyUpdate> {
    Ok(Tally::update().lines([format!("{:-<100}", state.lines.len())]))
}

async fn ask(_: &Tally, cx: &Ctx) -> Result<TallyUpdate> {
    Ok(Tally::update().asks(cx.interrupt("again", "Again?").await?))
}

graph! {
    pub Counter<Tally> {
        START -> if state.asks { ask } else if state.goal > 0 { add } else { END };
        add -> if state.lines.len() < state.goal { add } else { END };
        ask -> END;
    }
}
