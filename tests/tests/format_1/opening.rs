//! Reading gives what it gave when the fixture was written.

use agentflow::prelude::*;
use agentflow_tests::{
    Probe,
    format_1::{Fixture, Jobs, describe_store, describe_threads},
};
use std::time::{Duration, SystemTime};

fn ids(description: &str) -> Vec<&str> {
    description.lines().filter_map(|line| line.strip_prefix("# ")).collect()
}

pub async fn threads_are_whole(fixture: &Fixture) {
    let recorded = fixture.recorded("threads.txt");
    let found = describe_threads(&fixture.place.open().await, &ids(&recorded)).await;
    let mut thread = "";
    for (found, recorded) in found.lines().zip(recorded.lines()) {
        thread = recorded.strip_prefix("# ").unwrap_or(thread);
        assert_eq!(found, recorded, "in the thread {thread:?}");
    }
    assert_eq!(found.lines().count(), recorded.lines().count());
}

/// After the threads have gone on, each step that they had still has its state.
pub async fn histories_are_kept(fixture: &Fixture) {
    fn states(description: &str) -> Vec<&str> {
        description.lines().filter(|line| line.starts_with("    ")).collect()
    }
    let (recorded, storage) = (fixture.recorded("threads.txt"), fixture.place.open().await);
    for before in format!("\n{recorded}").split("\n# ").skip(1) {
        let id = before.lines().next().unwrap();
        let after = describe_threads(&storage, &[id]).await;
        assert!(states(&after).ends_with(&states(before)), "{before}\n\nbecame\n\n{after}");
    }
}

pub async fn threads_are_listed(fixture: &Fixture) {
    let recorded = fixture.recorded("threads.txt");
    let app = Jobs::new(Probe::default()).checkpointer(fixture.place.open().await);
    let mut ours = ids(&recorded);
    ours.retain(|id| !["shapes", "agent"].contains(id));
    ours.sort_unstable();

    for status in [Status::Running, Status::Paused, Status::Stopped, Status::Failed, Status::Done] {
        let mut expected = Vec::new();
        for &id in &ours {
            let snapshot = app.thread(id).snapshot().await.unwrap();
            expected.extend(snapshot.filter(|it| it.status == status).map(|_| id));
        }
        let page = app.threads().status(status).await.unwrap();
        let listed: Vec<&str> =
            page.iter().map(|it| &*it.id).filter(|it| ours.contains(it)).collect();
        assert!(
            !listed.is_empty() && listed == expected,
            "{status:?}: {listed:?}, not {expected:?}"
        );
    }

    let due = async |time| {
        let mut due = app.due(time).await.unwrap();
        due.sort();
        due
    };
    assert_eq!(due(SystemTime::now()).await, ["signal-come", "timer-past"]);
    let alarm = app.thread("timer-ahead").snapshot().await.unwrap().unwrap().wake_at.unwrap();
    let later = due(alarm + Duration::from_secs(1)).await;
    assert_eq!(later, ["signal-come", "timer-ahead", "timer-past"]);

    let mut stranded = app.verify().await.unwrap();
    stranded.retain(|it| ours.contains(&&*it.thread));
    assert!(stranded.is_empty(), "{stranded:?}");
}

pub async fn items_are_whole(fixture: &Fixture) {
    let store = fixture.store().await;
    assert_eq!(describe_store(&store).await, fixture.recorded("store.txt"));
    assert_eq!(store.namespace(["users", "bob"]).get::<String>("code").await.unwrap(), None);
    let cache = store.namespace(["cache"]);
    assert_eq!(cache.cached(&("tides", Some(7)), async { Ok(0) }).await.unwrap(), 42);
}
