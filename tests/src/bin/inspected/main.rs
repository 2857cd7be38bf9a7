//! The server that the inspector's tests and benchmark open: `inspected DB [TOKEN]`, on a free port
//! and under the prefix `/flow`. `inspected seed DB` fills a database for the benchmark.

mod graphs;

use agentflow::{checkpoint::Sqlite, prelude::*, server::Server, store::Store};
use futures_util::{StreamExt, TryStreamExt, stream};
use graphs::{Counter, Orders, Researcher, Tally};
use std::net::SocketAddr;

const STEPS: usize = 10_000;
const THREADS: usize = 100_000;

/// One long thread, and many short ones of which every hundredth asks a question.
async fn seed(db: &str) -> Result<()> {
    let app = Counter::new().checkpointer(Sqlite::open(db).await?);
    app.thread("long").run(Tally::update().goal(STEPS)).step_limit(STEPS as u64).await?;
    let runs = stream::iter(0..THREADS).map(|number| {
        let input = Tally::update().asks(number % 100 == 0);
        app.thread(format!("{number:06}")).run(input).into_future()
    });
    Ok(runs.buffer_unordered(500).try_for_each(async |_| Ok(())).await?)
}

async fn serve(db: &str, token: Option<&str>) -> Result<()> {
    let sqlite = Sqlite::open(db).await?;
    let store = Store::sqlite(&sqlite).await?;
    let server = Server::new(sqlite, store)
        .graph("researcher", Researcher::new())
        .graph("orders", Orders::new())
        .graph("counter", Counter::new());
    let service = token.into_iter().fold(server, Server::token).start();
    let app = axum::Router::new().nest("/flow", service.router());
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/flow/", socket.local_addr()?);
    Ok(axum::serve(socket, app.into_make_service_with_connect_info::<SocketAddr>()).await?)
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["seed", db] => seed(db).await,
        [db] => serve(db, None).await,
        [db, token] => serve(db, Some(token)).await,
        _ => Err("usage: inspected DB [TOKEN] | inspected seed DB".into()),
    }
}
