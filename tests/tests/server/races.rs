//! Requests that come while a thread is being changed.

use crate::*;
use agentflow::checkpoint::{Claim, Entry, Listing, Message, Pending, Query, Status, Summary};
use std::ops::Range;

/// Storage that is slow to answer. The switches `last commit` and `look-up` each hold the next such
/// answer back: it is marked as `held`, and waits for the mark `go on`.
struct Slow<T>(T, Probe);

impl<T: Sync> Slow<T> {
    fn hold<'a, R: Send + 'a>(&'a self, name: &'a str, work: Pending<'a, R>) -> Pending<'a, R> {
        Box::pin(async move {
            let result = work.await;
            if self.1.is_on(name) {
                self.1.switch(&[]);
                self.1.mark("held");
                self.1.after("go on").await;
            }
            result
        })
    }
}

impl Checkpointer for Slow<Memory> {
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        Box::pin(async move {
            let claim = Slow(self.0.claim(thread).await?, self.1.clone());
            Ok(Box::new(claim) as Box<dyn Claim>)
        })
    }

    fn last<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Entry>> {
        self.0.last(thread)
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        self.0.read(thread, range)
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        self.0.post(thread, message)
    }

    fn inbox<'a>(&'a self, thread: &'a str) -> Pending<'a, Vec<Message>> {
        self.0.inbox(thread)
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        self.hold("look-up", self.0.summary(thread))
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        self.0.list(query)
    }
}

impl Claim for Slow<Box<dyn Claim>> {
    fn append<'a>(&'a self, entry: Entry, summary: Option<&'a Summary>) -> Pending<'a, ()> {
        let is_last = summary.is_some_and(|summary| summary.status != Status::Running);
        let commit = self.0.append(entry, summary);
        if is_last { self.hold("last commit", commit) } else { commit }
    }

    fn discard<'a>(&'a self, messages: &'a [u64]) -> Pending<'a, ()> {
        self.0.discard(messages)
    }

    fn trim(&self, first: Entry) -> Pending<'_, ()> {
        self.0.trim(first)
    }

    fn delete(&self) -> Pending<'_, ()> {
        self.0.delete()
    }

    fn release(&self) -> Pending<'_, ()> {
        self.0.release()
    }
}

async fn slow() -> (Probe, Served) {
    let site = Site::new();
    let checkpointer = Arc::new(Slow(Memory::new(), site.probe.clone()));
    (site.probe.clone(), serve(Site { checkpointer, ..site }.server()).await)
}

#[tokio::test]
async fn a_cancel_after_the_last_commit_is_refused_and_the_run_keeps_its_result() {
    for (topic, status) in [("", "success"), ("ask", "interrupted")] {
        let (probe, server) = slow().await;
        probe.switch(&["last commit"]);
        let path = path_of(&server.post("/threads/t/runs", on(topic)).await);
        probe.after("held").await;
        server.send("POST", &format!("{path}/cancel"), "").await.refused(409, "has ended").await;
        assert_eq!(server.get(&path).await["status"], status);
        let events = server.send("GET", &format!("{path}/stream"), "").await.events().await;
        assert_eq!(events.last().unwrap().data, server.get(&format!("{path}/join")).await);
    }
}

#[tokio::test]
async fn a_patch_does_not_bring_a_deleted_thread_back() {
    let (probe, server) = slow().await;
    server.post("/threads/t/runs/wait", on("")).await;
    probe.switch(&["look-up"]);
    let deletion = async {
        probe.after("held").await;
        server.send("DELETE", "/threads/t", "").await.ok().await;
        probe.mark("go on");
    };
    let patch = server.send("PATCH", "/threads/t", json!({"metadata": {"pin": 1}}));
    tokio::join!(patch, deletion).0.refused(404, "no thread").await;
    server.send("GET", "/threads/t", "").await.refused(404, "no thread").await;
}

#[tokio::test]
async fn a_client_that_leaves_while_its_run_opens_still_cancels_it() {
    let (probe, server) = slow().await;
    server.post("/threads", json!({"thread_id": "t"})).await;
    probe.switch(&["look-up"]);
    let request = run(json!({"input": {}, "on_disconnect": "cancel"}));
    tokio::select! {
        _ = server.send("POST", "/threads/t/runs/stream", request) => panic!("it was not held"),
        () = probe.after("held") => {}
    }
    // By the end of a later request, the server has seen the first connection close.
    server.get("/agentflow/graphs").await;
    probe.switch(&["hold"]).mark("go on");
    until(&server, "/threads/t", "interrupted").await;
}
