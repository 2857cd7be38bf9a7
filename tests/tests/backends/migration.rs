//! Storage of schema 1: read as it is, and migrated by the first write.

use crate::records::{fill, message};
use agentflow::checkpoint::{
    Amendment, Checkpointer, Entry, Head, Listing, Message, Order, Query, Status, Topic,
};
use agentflow_tests::format_1::Fixture;
use futures_util::{FutureExt, future::join_all};
use std::time::{Duration, SystemTime};

#[derive(Debug, PartialEq)]
struct Contents {
    lists: Vec<Vec<Listing>>,
    threads: Vec<Thread>,
}

/// The head, the log, the newest of it, and the signals.
type Thread = (Option<Head>, Vec<Entry>, Vec<Entry>, Vec<Message>);

async fn contents(storage: &dyn Checkpointer) -> Contents {
    let changes: [fn(&mut Query); 7] = [
        |_| (),
        |it| it.due_by = Some(SystemTime::UNIX_EPOCH),
        |it| it.due_by = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 36)),
        |it| (it.order, it.limit) = (Order::Created, 5),
        |it| (it.order, it.graphs) = (Order::Changed, vec!["Jobs".to_owned()]),
        |it| (it.statuses, it.unclaimed) = (vec![Status::Paused], true),
        |it| it.owner = Some(String::new()),
    ];
    let mut lists = Vec::new();
    for change in changes {
        let mut query = Query::first(100);
        change(&mut query);
        lists.push(storage.list(&query).await.unwrap());
    }
    let mut threads = Vec::new();
    for Listing { id, .. } in &lists[0] {
        assert_eq!(storage.attachment(id, 1).await.unwrap(), None);
        threads.push((
            storage.head(id).await.unwrap(),
            storage.read(id, 0..u64::MAX).await.unwrap(),
            storage.read_back(id, 0..u64::MAX, 300).await.unwrap(),
            storage.inbox(id, Topic::signal("number"), 9).await.unwrap(),
        ));
    }
    Contents { lists, threads }
}

/// `version` gives the schema version that is stored.
async fn reads_the_same_throughout(fixture: &Fixture, version: impl Fn() -> Option<String>) {
    let (reader, idle) = (fixture.place.open().await, fixture.place.open().await);
    let before = contents(&reader).await;
    assert!(version().is_none_or(|it| it == "1"), "reading migrates nothing");
    let (all, due) = (&before.lists[0], &before.lists[1]);
    assert!(before.lists[..6].iter().all(|list| !list.is_empty()) && before.lists[6].is_empty());
    assert!(
        all.iter()
            .all(|it| it.summary.owner.is_none() && it.summary.created_at == it.summary.since)
    );
    assert!(due.iter().all(|it| it.summary.awaits == [Topic::ANY_SIGNAL]));
    assert!(before.threads.iter().any(|(.., signals)| !signals.is_empty()));

    // Each of these gives up a little later than the one before.
    let nothing = Amendment::default();
    for polls in [2, 5, 10, 20] {
        let quitter = fixture.place.open().await;
        let mut write = quitter.amend("nobody", &nothing);
        for _ in 0..polls {
            if (&mut write).now_or_never().is_some() {
                break;
            }
            tokio::task::yield_now().await;
        }
    }
    let writers = join_all((0..3).map(|_| fixture.place.open())).await;
    let race = join_all(writers.iter().map(|writer| writer.amend("nobody", &nothing)));
    let (written, during) = tokio::join!(race, contents(&reader));
    assert!(written.into_iter().all(|summary| summary.unwrap().is_none()));
    assert!(version().is_none_or(|it| it == "2"));
    assert!(during == before && contents(&idle).await == before);

    // New numbers follow the old ones.
    fill(&idle, "new", 2, 8).await;
    let (Listing { id, .. }, (.., signals)) =
        all.iter().zip(&before.threads).find(|(_, (.., signals))| !signals.is_empty()).unwrap();
    let later = Message::new(1, signals[0].topic, []);
    idle.post(id, later.clone()).await.unwrap();
    assert_eq!(reader.inbox(id, later.topic, 9).await.unwrap(), [&signals[..], &[later]].concat());
    assert_eq!(reader.read("new", 0..9).await.unwrap().len(), 2);
}

fn path(fixture: &Fixture) -> &str {
    fixture.place.0.split_once(':').unwrap().1
}

#[tokio::test]
async fn sqlite_migrates_and_then_refuses_old_writers() {
    let fixture = Fixture::sqlite().await;
    let old = rusqlite::Connection::open(path(&fixture)).unwrap();
    let version = "SELECT CAST(version AS text) FROM agentflow_schema";
    reads_the_same_throughout(&fixture, || {
        Some(old.query_row(version, [], |row| row.get(0)).unwrap())
    })
    .await;
    for (statement, cause) in [
        (
            "REPLACE INTO agentflow_claims (thread, ticket, runner) VALUES (x'74', '', '')",
            "upgrade",
        ),
        ("INSERT INTO agentflow_inbox (thread, id, bytes) VALUES (x'74', 1, x'')", "no such table"),
        ("SELECT number FROM agentflow_threads", "no such table"),
    ] {
        let error = old.execute_batch(statement).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_migration_of_sqlite_that_fails_leaves_schema_1() {
    let fixture = Fixture::sqlite().await;
    let (storage, other) =
        (fixture.place.open().await, rusqlite::Connection::open(path(&fixture)).unwrap());
    let before = contents(&storage).await;
    let fail =
        "CREATE TRIGGER fail BEFORE UPDATE ON agentflow_schema BEGIN SELECT RAISE(FAIL, 'no'); END";
    other.execute_batch(fail).unwrap();
    storage.post("t", message(1, &[])).await.unwrap_err();
    assert!(contents(&storage).await == before);
    other.execute_batch("DROP TRIGGER fail").unwrap();
    storage.post("t", message(1, &[])).await.unwrap();
    assert!(contents(&storage).await == before);
}

#[tokio::test]
async fn files_migrate() {
    let fixture = Fixture::files().await;
    let schema = format!("{}/agentflow/schema", path(&fixture));
    reads_the_same_throughout(&fixture, || Some(std::fs::read_to_string(&schema).unwrap())).await;
}

#[cfg(feature = "servers")]
mod servers {
    use super::*;
    use agentflow::checkpoint::Postgres;
    use agentflow_tests::place::Place;

    #[tokio::test]
    async fn postgres_migrates_and_then_refuses_old_writers() {
        let fixture = Fixture::postgres().await;
        let server = fixture.server.as_ref().unwrap();
        server.sql("SELECT agentflow_acquire('held', 'old', 60000, NULL)");
        reads_the_same_throughout(&fixture, || {
            Some(server.sql("SELECT version FROM agentflow_schema"))
        })
        .await;
        for call in [
            "agentflow_acquire('t', 'old', 1, NULL)",
            "agentflow_append('held', 'old', 0, '', 'G', 'done', 0, NULL, false)",
            "agentflow_delete('held', 'old')",
        ] {
            server.sql(&format!(
                "DO $$ BEGIN PERFORM {call}; ASSERT false;
                EXCEPTION WHEN raise_exception THEN ASSERT SQLERRM LIKE '%upgrade agentflow'; END $$"
            ));
        }
    }

    #[tokio::test]
    async fn a_role_that_may_not_migrate_is_told_what_to_do_and_keeps_its_rights() {
        let fixture = Fixture::postgres().await;
        fixture.server.as_ref().unwrap().sql(
            "CREATE USER limited PASSWORD 'hunter2';
            GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO limited",
        );
        let limited = Place(fixture.place.0.replace("tester", "limited")).open().await;
        let before = contents(&limited).await;
        let error = limited.post("t", message(1, &[])).await.unwrap_err().to_string();
        assert!(error.contains("`Postgres::migrate`"), "{error}");
        Postgres::connect(&fixture.place.0).await.unwrap().migrate().await.unwrap();
        assert!(contents(&limited).await == before);
        limited.post("t", message(1, &[])).await.unwrap();
        fill(&limited, "t", 2, 8).await.delete(None).await.unwrap();
    }

    #[tokio::test]
    async fn redis_migrates_and_leaves_texts_where_old_writers_need_hashes() {
        let fixture = Fixture::redis().await;
        let server = fixture.server.as_ref().unwrap();
        reads_the_same_throughout(&fixture, || Some(server.command("GET agentflow:schema"))).await;
        for key in ["claim:done", "messages:done", "claim:new", "messages:new", "index:waiting"] {
            assert_eq!(server.command(&format!("TYPE agentflow:{key}")), "string", "{key}");
        }
    }

    #[tokio::test]
    async fn s3_migrates() {
        reads_the_same_throughout(&Fixture::s3().await, || None).await;
    }
}
