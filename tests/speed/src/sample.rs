//! A contender's side of the benchmark. The package of the peers includes this file too.
//!
//! A contender is a process, started with `serve WHO WORKLOAD SIZE`. For each folder that it is sent
//! it takes one sample, and answers with the seconds per unit of work.

use std::{
    path::Path,
    time::{Duration, Instant},
};

/// Long enough to drown the clock's own cost, and short enough to fit between disturbances.
const SAMPLE: Duration = Duration::from_millis(10);

/// One message of a chat.
pub fn message() -> String {
    std::hint::black_box("x").repeat(1024)
}

/// Checks a chat's final state.
pub fn check_chat(messages: &[impl AsRef<str>], steps: u64) {
    assert_eq!(messages.len() as u64, steps);
    assert!(messages.iter().all(|message| message.as_ref().len() == 1024));
}

/// What a map over the numbers below `items` adds up to.
pub fn sum_below(items: u64) -> u64 {
    items * (items - 1) / 2
}

/// How long `work` takes.
pub async fn timed(work: impl Future) -> Duration {
    let started = Instant::now();
    work.await;
    started.elapsed()
}

/// Serves samples that are given a new folder, do `units` of work in it, and time themselves.
pub async fn serve_in_folder(units: u64, mut sample: impl AsyncFnMut(&Path) -> Duration) {
    for folder in std::io::stdin().lines() {
        let took = sample(Path::new(&folder.unwrap())).await;
        println!("{:e}", took.as_secs_f64() / units as f64);
    }
}

/// Serves samples that each repeat `work`, which does `units` of work.
pub async fn serve(units: u64, mut work: impl AsyncFnMut()) {
    let mut repeats = 1;
    for _ in std::io::stdin().lines() {
        let took = loop {
            let started = Instant::now();
            for _ in 0..repeats {
                work().await;
            }
            match started.elapsed() {
                took if took < SAMPLE => repeats *= 2,
                took => break took,
            }
        };
        println!("{:e}", took.as_secs_f64() / (units * repeats) as f64);
    }
}
