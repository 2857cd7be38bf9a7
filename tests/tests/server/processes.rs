//! Servers in processes of their own, which are killed, frozen or given the wrong time.

use crate::*;
use agentflow::AnyThread;
use agentflow_tests::place::Place;
use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};
use tempfile::TempDir;

/// The storage of some replicas, and the folder in which their nodes leave marks.
struct Fleet(Place, TempDir);

struct Replica(Child, Client);

impl Fleet {
    fn on_sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self(Place::sqlite(&folder), folder)
    }

    fn start(&self) -> Replica {
        self.start_with([])
    }

    fn start_with<const N: usize>(&self, environment: [(&str, &str); N]) -> Replica {
        let mut command = Command::new(env!("CARGO_BIN_EXE_replica"));
        command.arg(&self.0.0).arg(self.1.path()).envs(environment).stdout(Stdio::piped());
        let (mut child, mut address) = (command.spawn().unwrap(), String::new());
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut address).unwrap();
        Replica(child, Client::new(address.trim().parse().unwrap()))
    }

    fn starts(&self, plan: &str) -> usize {
        std::fs::read_to_string(self.1.path().join(plan)).unwrap_or_default().lines().count()
    }

    async fn started(&self, plan: &str, times: usize) {
        eventually(async || self.starts(plan) >= times).await;
    }

    fn let_go(&self) {
        std::fs::write(self.1.path().join("go"), "").unwrap();
    }

    async fn thread(&self, id: &str) -> AnyThread {
        AnyThread::new(self.0.open().await, id)
    }
}

impl Replica {
    fn signal(&self, name: &str) {
        assert!(
            Command::new("kill").args([name, &self.0.id().to_string()]).status().unwrap().success()
        );
    }

    /// Starts a run, and gives its path.
    async fn order(&self, thread: &str, plan: &str, breakpoints: &[&str]) -> String {
        let request = json!({"assistant_id": "orders", "input": {"plan": plan}, "interrupt_before": breakpoints});
        path_of(&self.1.post(&format!("/threads/{thread}/runs"), run(request)).await)
    }

    async fn join(&self, run: &str) -> Value {
        self.1.get(&format!("{run}/join")).await
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

#[tokio::test]
async fn a_node_that_kills_its_process_fails_after_five_attempts_and_its_neighbour_finishes() {
    let fleet = Fleet::on_sqlite();
    let mut replica = fleet.start();
    let innocent = replica.order("innocent", "linger", &[]).await;
    let killer = replica.order("killer", "kill", &[]).await;
    let threads = [fleet.thread("innocent").await, fleet.thread("killer").await];
    eventually(async || {
        if replica.0.try_wait().unwrap().is_some() {
            replica = fleet.start();
        }
        let mut are_over = true;
        for thread in &threads {
            are_over &= thread.summary().await.unwrap().unwrap().status != Status::Running;
        }
        are_over
    })
    .await;
    let error = replica.join(&killer).await["__error__"].take();
    assert_eq!((&error["error"], fleet.starts("kill")), (&json!("Crashed"), 6));
    assert!(error["message"].as_str().unwrap().contains("each of 5 attempts"), "{error}");
    assert_eq!(replica.join(&innocent).await["paid"], true);
}

#[tokio::test]
async fn shutdowns_count_no_attempt() {
    let fleet = Fleet::on_sqlite();
    let mut replica = fleet.start();
    let run = replica.order("t", "hold", &[]).await;
    for times in 1..=7 {
        fleet.started("hold", times).await;
        replica.signal("-TERM");
        assert!(replica.0.wait().unwrap().success());
        replica = fleet.start();
    }
    fleet.let_go();
    assert_eq!(replica.join(&run).await["paid"], true);
    assert_eq!(fleet.thread("t").await.runs().try_next().await.unwrap().unwrap().attempts, 0);
}

#[cfg(feature = "servers")]
mod with_servers {
    use super::*;
    use agentflow_tests::servers::Server;

    fn on_postgres() -> (Server, Fleet) {
        let postgres = Server::postgres();
        let place = postgres.place();
        (postgres, Fleet(place, tempfile::tempdir().unwrap()))
    }

    /// A replica whose clock is off by this many seconds.
    fn skewed(fleet: &Fleet, offset: &str) -> Replica {
        let library =
            format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
        assert!(
            std::fs::exists(&library).unwrap(),
            "{library} is missing; `.ci/servers` installs it"
        );
        fleet.start_with([
            ("LD_PRELOAD", &library),
            ("FAKETIME", offset),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ])
    }

    /// Every run of the thread `t` with its result, newest first.
    async fn outcomes(replica: &Replica) -> Vec<(Value, Value)> {
        let mut outcomes = Vec::new();
        for run in replica.1.get("/threads/t/runs").await.as_array().unwrap() {
            outcomes.push((run.clone(), replica.join(&path_of(run)).await));
        }
        outcomes
    }

    #[tokio::test]
    async fn replicas_with_skewed_clocks_agree_and_a_recovered_run_keeps_its_breakpoint() {
        let (_postgres, on_postgres) = on_postgres();
        for (fleet, offset) in
            [(Fleet::on_sqlite(), "-60"), (Fleet::on_sqlite(), "+60"), (on_postgres, "-60")]
        {
            let (right, wrong) = (fleet.start(), skewed(&fleet, offset));
            right.join(&right.order("t", "quick", &[]).await).await;
            let held = wrong.order("t", "hold", &["pay"]).await;
            fleet.started("hold", 1).await;
            assert_eq!(right.1.get(&held).await["status"], "running");
            drop(wrong);
            fleet.let_go();
            assert_eq!(right.join(&held).await, json!({"plan": "hold", "paid": false}));

            let outcomes_here = outcomes(&right).await;
            let [(newer, _), (older, result)] = &outcomes_here[..] else {
                panic!("{outcomes_here:?}")
            };
            assert_eq!((path_of(newer), &newer["status"]), (held, &json!("interrupted")));
            assert_eq!(*result, json!({"plan": "quick", "paid": true}));
            // The clock was indeed wrong.
            assert_eq!(
                newer["created_at"].as_str() < older["created_at"].as_str(),
                offset == "-60"
            );
            assert_eq!(outcomes(&skewed(&fleet, offset)).await, outcomes_here);
        }
    }

    #[tokio::test]
    async fn a_replica_that_is_frozen_past_its_lease_agrees_with_the_one_that_took_over() {
        let (_postgres, fleet) = on_postgres();
        let (frozen, other) = (fleet.start(), fleet.start());
        let run = frozen.order("t", "hold", &[]).await;
        let stream = frozen.1.send("GET", &format!("{run}/stream"), "").await;
        fleet.started("hold", 1).await;
        frozen.signal("-STOP");
        fleet.let_go();
        let result = other.join(&run).await;
        assert_eq!(result, json!({"plan": "hold", "paid": true}));
        let before = outcomes(&other).await;
        assert_eq!(before[0].0["status"], "success");

        frozen.signal("-CONT");
        // Its stream ends once it has found that it lost the thread.
        assert_eq!(stream.events().await.pop().unwrap().data, result);
        assert_eq!([outcomes(&frozen).await, outcomes(&other).await], [before.clone(), before]);
    }

    #[tokio::test]
    async fn spawned_nodes_that_outlast_the_lease_run_once() {
        let (_postgres, fleet) = on_postgres();
        let (one, other) = (fleet.start(), fleet.start());
        for run in [one.order("a", "crunch", &[]).await, one.order("b", "crunch", &[]).await] {
            assert_eq!(other.join(&run).await["paid"], true);
        }
        assert_eq!(fleet.starts("crunch"), 2);
    }
}
