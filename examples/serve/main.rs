//! Serves the graph `demo` to LangGraph's clients.

mod demo;

use agentflow::{checkpoint::Sqlite, prelude::*, server::Server, store::Store};
use clap::Parser;
use demo::{Demo, Pace};
use metrics_exporter_prometheus::PrometheusBuilder;
use std::{net::IpAddr, path::PathBuf, time::Duration};

/// Serves the graph `demo`, which takes {"topic": "..."}. Set AGENTFLOW_TOKEN to demand a token.
#[derive(Parser)]
struct Options {
    /// The port to listen on; 0 takes any that is free.
    #[arg(long, default_value_t = 2024)]
    port: u16,
    /// The address to listen on. Any but loopback needs a token.
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// The SQLite file for threads and the store.
    #[arg(long, default_value = "agentflow.db")]
    db: PathBuf,
    /// An origin whose pages may call the server, such as http://localhost:5173.
    #[arg(long)]
    allow_origin: Vec<String>,
    /// How many milliseconds the research step takes.
    #[arg(long, default_value_t = 1000)]
    pace: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    let metrics = PrometheusBuilder::new().install_recorder()?;
    let sqlite = Sqlite::open(&options.db).await?;
    let store = Store::sqlite(&sqlite).await?;
    let mut server = Server::new(sqlite, store)
        .graph("demo", Demo::new(Pace(Duration::from_millis(options.pace))))
        .metrics(move || metrics.render());
    if let Some(token) = std::env::var_os("AGENTFLOW_TOKEN") {
        server = server.token(token.to_string_lossy());
    }
    server = options.allow_origin.iter().fold(server, Server::allow_origin);

    let listener = server.bind_to((options.host, options.port).into()).await?;
    println!("listening on http://{}", listener.address());
    Ok(listener.serve().await?)
}
