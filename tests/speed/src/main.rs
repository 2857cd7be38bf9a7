//! The benchmarks. `docs/performance.md` says how to run them, and holds their figures.

mod compare;
mod contest;
mod floor;
mod graphs;
mod ours;
mod sample;
#[cfg(feature = "servers")]
mod servers;
mod wide;

use contest::Contender;
use std::process::ExitCode;

const USAGE: &str = "\
usage: speed compare [WORKLOAD..]   agentflow beside a hand-written floor, and any peers that are set up
       speed wide [WORKLOAD..]      agentflow on many shapes, each at two sizes";

/// A contender that this program itself serves.
fn built_in(name: &'static str) -> Contender {
    Contender { name, program: vec![std::env::current_exe().unwrap()] }
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match arguments[..] {
        ["compare", ref chosen @ ..] if are_known(chosen, compare::workloads()) => {
            compare::report(chosen)
        }
        ["wide", ref chosen @ ..] if are_known(chosen, wide::workloads()) => wide::report(chosen),
        ["serve", "floor", workload, size] => floor::serve(workload, size.parse().unwrap()).await,
        ["serve", "wide", workload, size] => wide::serve(workload, size.parse().unwrap()).await,
        ["serve", "agentflow", workload, size] => {
            ours::serve(workload, size.parse().unwrap()).await
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn are_known(chosen: &[&str], mut known: Vec<&str>) -> bool {
    known.dedup();
    let unknown = chosen.iter().find(|name| !known.contains(name));
    unknown.inspect(|name| eprintln!("`{name}` is none of: {}", known.join(", "))).is_none()
}
