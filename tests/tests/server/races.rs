//! Requests that come while a thread is being changed.

use crate::*;
use agentflow::checkpoint::*;
use std::ops::Range;

/// Storage that is slow to answer. The switches `last commit` and `look-up` each hold the next such
/// answer back: it is marked as `held`, and waits for the mark `go on`. So does `amendment`.
/// Each `read` of records and each thread that is `listed` is marked.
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
    fn claim<'a>(&'a self, thread: &'a str) -> Pending<'a, Claimed> {
        Box::pin(async move {
            let mut claimed = self.0.claim(thread).await?;
            claimed.claim = Box::new(Slow(claimed.claim, self.1.clone()));
            Ok(claimed)
        })
    }

    fn head<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Head>> {
        self.0.head(thread)
    }

    fn summary<'a>(&'a self, thread: &'a str) -> Pending<'a, Option<Summary>> {
        self.hold("look-up", self.0.summary(thread))
    }

    fn read<'a>(&'a self, thread: &'a str, range: Range<u64>) -> Pending<'a, Vec<Entry>> {
        self.1.mark("read");
        self.0.read(thread, range)
    }

    fn read_back<'a>(
        &'a self,
        thread: &'a str,
        range: Range<u64>,
        bytes: usize,
    ) -> Pending<'a, Vec<Entry>> {
        self.1.mark("read");
        self.0.read_back(thread, range, bytes)
    }

    fn attachment<'a>(&'a self, thread: &'a str, id: u128) -> Pending<'a, Option<Arc<[u8]>>> {
        self.0.attachment(thread, id)
    }

    fn post<'a>(&'a self, thread: &'a str, message: Message) -> Pending<'a, ()> {
        self.0.post(thread, message)
    }

    fn inbox<'a>(
        &'a self,
        thread: &'a str,
        topic: Topic,
        limit: usize,
    ) -> Pending<'a, Vec<Message>> {
        self.0.inbox(thread, topic, limit)
    }

    fn amend<'a>(&'a self, thread: &'a str, change: &'a Amendment) -> Pending<'a, Option<Summary>> {
        self.hold("amendment", self.0.amend(thread, change))
    }

    fn list<'a>(&'a self, query: &'a Query) -> Pending<'a, Vec<Listing>> {
        Box::pin(async move {
            let listings = self.0.list(query).await?;
            // The host's probe of its storage names no graph.
            listings
                .iter()
                .filter(|_| !query.graphs.is_empty())
                .for_each(|_| self.1.mark("listed"));
            Ok(listings)
        })
    }

    fn watch<'a>(&'a self, thread: Option<&'a str>) -> Pending<'a, Watch> {
        self.0.watch(thread)
    }
}

impl Claim for Slow<Box<dyn Claim>> {
    fn commit<'a>(&'a self, commit: &'a Commit) -> Pending<'a, ()> {
        let is_last = commit.standing.as_ref().is_some_and(|it| it.status != Status::Running);
        let commit = self.0.commit(commit);
        if is_last { self.hold("last commit", commit) } else { commit }
    }

    fn trim<'a>(&'a self, first: Entry, attachments: &'a [u128]) -> Pending<'a, ()> {
        self.0.trim(first, attachments)
    }

    fn delete(&self, unless_posted: Option<Topic>) -> Pending<'_, ()> {
        self.0.delete(unless_posted)
    }

    fn release(&self) -> Pending<'_, ()> {
        self.0.release()
    }
}

pub fn slow_site() -> Site {
    let site = Site::new();
    Site { checkpointer: Arc::new(Slow(Memory::new(), site.probe.clone())), ..site }
}

pub async fn slow() -> (Probe, Served) {
    let site = slow_site();
    (site.probe.clone(), serve(site.server()).await)
}

#[tokio::test]
async fn a_cancel_after_the_last_commit_is_refused_and_the_run_keeps_its_result() {
    for (topic, status) in [("", "success"), ("ask", "interrupted")] {
        let (probe, server) = slow().await;
        probe.switch(&["last commit"]);
        let path = path_of(&server.post("/threads/t/runs", on(topic)).await);
        probe.after("held").await;
        server.send("POST", &format!("{path}/cancel"), "").await.refused(409, "has ended").await;
        probe.mark("go on");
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
