//! A server for tests that kill, freeze or deceive its process: `replica PLACE FOLDER`. It prints
//! its address. A node that starts adds a line to the file in `FOLDER` that has its plan's name.

use agentflow::{
    prelude::*,
    server::{Limits, Server},
    store::Store,
};
use agentflow_tests::place::{LEASE, Place};
use std::{fs::File, io::Write, path::PathBuf, time::Duration};
use tokio::time::sleep;

#[derive(State, Default)]
struct Order {
    plan: String,
    #[state(per_run)]
    paid: bool,
}

fn start(plan: &str, cx: &Ctx<PathBuf>) -> Result<()> {
    let mut file = File::options().create(true).append(true).open(cx.deps().join(plan))?;
    Ok(file.write_all(b"started\n")?)
}

async fn prepare(order: &Order, cx: &Ctx<PathBuf>) -> Result<OrderUpdate> {
    start(&order.plan, cx)?;
    match &*order.plan {
        "hold" => {
            while !cx.deps().join("go").exists() {
                sleep(Duration::from_millis(10)).await;
            }
        }
        "kill" => {
            sleep(Duration::from_millis(200)).await;
            std::process::exit(9)
        }
        // Whenever it runs beside the one above, it dies with that.
        "linger" => sleep(Duration::from_secs(1)).await,
        _ => {}
    }
    Ok(Order::update())
}

async fn crunch(order: &Order, cx: &Ctx<PathBuf>) -> Result<OrderUpdate> {
    start(&order.plan, cx)?;
    std::thread::sleep(2 * LEASE);
    Ok(Order::update())
}

async fn pay(_: &Order, _: &Ctx<PathBuf>) -> Result<OrderUpdate> {
    Ok(Order::update().paid(true))
}

graph! {
    Orders<Order, PathBuf> {
        START -> if state.plan == "crunch" { crunch } else { prepare };
        prepare -> pay;
        #[spawn]
        crunch -> pay;
        pay -> END;
    }
}

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [place, folder] = &arguments[..] else { return Err("usage: replica PLACE FOLDER".into()) };
    let limits = Limits {
        wake_every: Duration::from_millis(100),
        shutdown_time: Duration::ZERO,
        ..Limits::default()
    };
    let server = Server::new(Place(place.clone()).try_open().await?, Store::memory());
    let listener =
        server.graph("orders", Orders::new(PathBuf::from(folder))).limits(limits).bind(0).await?;
    println!("{}", listener.address());
    Ok(listener.serve().await?)
}
