use super::{
    Append, Checked, Handle, SIGNAL, at, discarding, entry, inbox, message, numbered, standing,
    start, whole_log,
};
use crate::checkpoint::{
    Amendment, Commit, Listing, MAX_ID_BYTES, Message, Order, Query, Standing, Status,
    StorageError, Summary, Topic, Ttl,
};
use std::time::{Duration, UNIX_EPOCH};

/// A query for everything, and then `change`.
pub(super) fn query(change: impl FnOnce(&mut Query)) -> Query {
    let mut query = Query::first(100);
    change(&mut query);
    query
}

async fn pages(storage: Handle<'_>, mut query: Query) -> Result<Vec<Listing>, StorageError> {
    let mut all = Vec::new();
    loop {
        let page = storage.list(&query).await?;
        assert!(page.len() <= query.limit, "a page is no longer than its limit");
        let after = page.get(query.limit - 1).map(|last| query.order.cursor(last));
        all.extend(page);
        if after.is_none() {
            return Ok(all);
        }
        assert_ne!(after, query.after, "pages move on");
        query.after = after;
    }
}

pub(super) async fn assert_lists(storage: Handle<'_>, query: &Query, ids: &[&str]) -> Checked {
    for limit in [2, 100] {
        let mut query = query.clone();
        query.limit = limit;
        let listed = pages(storage, query.clone()).await?;
        assert_eq!(listed.iter().map(|listing| &listing.id).collect::<Vec<_>>(), ids, "{query:?}");
    }
    Ok(())
}

pub(super) async fn delete_all(storage: Handle<'_>, ids: &[&str]) -> Checked {
    for id in ids {
        let claim = storage.claim(id).await?.claim;
        claim.delete(None).await?;
        assert_eq!(storage.summary(id).await?, None, "a deleted thread has no summary");
        claim.release().await?;
    }
    for query in [
        query(|_| ()),
        query(|it| it.statuses = vec![Status::Paused]),
        query(|it| it.owner = Some("ann".to_owned())),
        query(|it| it.due_by = Some(at(1 << 40))),
        query(|it| it.expired_by = Some(at(1 << 40))),
    ] {
        assert_lists(storage, &query, &[]).await?;
    }
    Ok(())
}

/// Thread number `n` of some that differ in every way, and tie in each.
fn varied(n: u64) -> Commit {
    let status = [Status::Done, Status::Paused, Status::Failed][(n % 3) as usize];
    let mut standing = Standing::new(["A", "Gräph<'a>"][(n % 2) as usize], status, at(n * 5 % 4));
    standing.owner = [None, Some("ann"), Some("")][(n / 2 % 3) as usize].map(str::to_owned);
    standing.wake_at = (status == Status::Paused).then(|| at(100 + n));
    let mut amendment = Amendment::default();
    amendment.created_at = Some(at(n * 7 % 5));
    amendment.ttl = n.is_multiple_of(4).then(|| Ttl::Of(Duration::from_millis(n)));
    amendment.labels.insert("user".to_owned(), Some(format!("u{}", n / 3 % 2)));
    amendment.labels.insert("'\0".to_owned(), (n < 6).then(String::new));
    let mut commit = Commit::default();
    (commit.entries, commit.release) = (vec![numbered(0)], true);
    (commit.standing, commit.amendment) = (Some(standing), Some(amendment));
    commit
}

pub(super) async fn every_condition_in_every_order(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let mut threads = Vec::new();
    for n in 0..10 {
        let (id, commit) = (format!("t{}", n * 3 % 10), varied(n));
        first.claim(&id).await?.claim.commit(&commit).await?;
        threads.extend(commit.summary_after(None).map(|summary| Listing::new(id, summary)));
    }
    let label = |key: &str, value: &str| (key.to_owned(), value.to_owned());
    let conditions: [&(dyn Fn(&mut Query) + Sync); 13] = [
        &|_| (),
        &|it| it.graphs = ["Gräph<'a>", "none", "Gräph<'a>"].map(str::to_owned).into(),
        &|it| it.statuses = vec![Status::Failed, Status::Done, Status::Failed],
        &|it| (it.graphs, it.statuses) = (vec!["A".to_owned()], vec![Status::Done]),
        &|it| it.labels = vec![label("user", "u0")],
        &|it| it.labels = vec![label("user", "u1"), label("'\0", "")],
        &|it| it.owner = Some(String::new()),
        &|it| (it.owner, it.labels) = (Some("ann".to_owned()), vec![label("user", "u0")]),
        &|it| it.changed_before = Some(at(2)),
        &|it| it.created_before = Some(at(2) + Duration::from_micros(1)),
        &|it| it.expired_by = Some(at(4)),
        &|it| it.due_by = Some(at(104)),
        &|it| (it.due_by, it.labels) = (Some(at(200)), vec![label("user", "u0")]),
    ];
    for condition in conditions {
        for order in [Order::Id, Order::Created, Order::Changed] {
            let mut query = query(condition);
            (query.order, query.limit) = (order, 3);
            let mut expected: Vec<_> =
                threads.iter().filter(|it| query.admits(it, false)).collect();
            expected.sort_by(|a, b| order.compare(&order.cursor(a), &order.cursor(b)));
            assert!(!expected.is_empty(), "{query:?} tests nothing");
            let listed = pages(second, query.clone()).await?;
            assert_eq!(listed.iter().collect::<Vec<_>>(), expected, "{query:?}");
        }
    }
    assert_eq!(second.list(&Query::first(0)).await?, []);
    assert_eq!(second.list(&Query::first(usize::MAX)).await?.len(), threads.len());
    delete_all(first, &threads.iter().map(|it| &*it.id).collect::<Vec<_>>()).await
}

pub(super) async fn a_thread_is_due_by_its_timer_or_a_message_that_it_awaits(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let paused = |wake_at, awaits: &[Topic]| {
        let mut standing = standing(Status::Paused);
        (standing.wake_at, standing.awaits) = (wake_at, awaits.to_vec());
        standing
    };
    let threads = [
        ("a", standing(Status::Done)),
        ("b", paused(Some(at(200)), &[])),
        ("c", paused(None, &[Topic::CANCEL, SIGNAL])),
        ("d", paused(Some(at(300)), &[Topic::ANY_SIGNAL])),
        ("e", paused(None, &[Topic(99)])),
        ("f", paused(None, &[Topic::ANY_SIGNAL])),
        ("g", paused(Some(UNIX_EPOCH - Duration::from_millis(5)), &[])),
    ];
    first.post("c", message(1)).await?;
    for (id, standing) in threads.iter().rev() {
        let claim = start(first, id, 1).await?;
        claim.append(numbered(1), Some(standing)).await?;
        claim.append(numbered(2), None).await?;
        claim.release().await?;
        assert_eq!(second.summary(id).await?, Some(Summary::after(None, standing)));
    }
    for id in ["a", "d", "e", "no log"] {
        first.post(id, message(1)).await?;
    }
    first.post("f", Message::new(1, Topic::QUEUE, [])).await?;
    let due = |time| query(|it| it.due_by = Some(at(time)));
    assert_lists(second, &due(199), &["c", "d", "g"]).await?;
    assert_lists(second, &due(200), &["b", "c", "d", "g"]).await?;

    for (id, commit) in [("c", discarding(&[1])), ("d", discarding(&[1]))] {
        first.claim(id).await?.claim.commit(&commit).await?;
    }
    first.claim("g").await?.claim.append(numbered(3), Some(&standing(Status::Running))).await?;
    first.claim("f").await?.claim.append(numbered(3), Some(&paused(None, &[Topic::QUEUE]))).await?;
    assert_lists(second, &due(200), &["b", "f"]).await?;
    assert_lists(second, &due(300), &["b", "d", "f"]).await?;
    delete_all(first, &["a", "b", "c", "d", "e", "f", "g", "no log"]).await
}

pub(super) async fn unclaimed_threads_are_those_that_are_not_busy(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let held = [start(first, "a", 1).await?, start(second, "b", 1).await?];
    start(first, "c", 1).await?.release().await?;
    drop(start(first, "d", 1).await?);
    start(first, "e", 1).await?.release().await?;
    let orphans = query(|it| (it.statuses, it.unclaimed) = (vec![Status::Running], true));
    assert_lists(first, &orphans, &["c", "d", "e"]).await?;
    for claim in held {
        claim.release().await?;
    }
    assert_lists(first, &orphans, &["a", "b", "c", "d", "e"]).await?;
    delete_all(first, &["a", "b", "c", "d", "e"]).await
}

pub(super) async fn any_string_is_an_id(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let long =
        ["x".repeat(MAX_ID_BYTES), "x".repeat(MAX_ID_BYTES - 1), "é".repeat(MAX_ID_BYTES / 2)];
    let short = [
        "a",
        "A",
        "a ",
        "a/",
        "a/b",
        "a\0",
        "a\0b",
        "a:b",
        "ab",
        "\0",
        " ",
        ".",
        "..",
        "../../x",
        "/",
        "\\",
        "%",
        "%61",
        "61",
        "_",
        "*",
        "{a}",
        "'; DROP TABLE t; --",
        "\"",
        "$1",
        "\r\n",
        "CON",
        "é",
        "e\u{301}",
        "日本語",
        "\u{ffff}",
        "🦀",
    ];
    let mut ids: Vec<&str> = long.iter().map(String::as_str).chain(short).collect();
    let posted = |id: &str| Message::new(1, SIGNAL, id.as_bytes());
    let mut claims = Vec::new();
    for id in &ids {
        let claim = first.claim(id).await?.claim;
        claim.append(entry(0, id), Some(&standing(Status::Done))).await?;
        first.post(id, posted(id)).await?;
        claims.push(claim);
    }
    for (id, claim) in ids.iter().zip(claims) {
        assert_eq!(whole_log(second, id).await?, [entry(0, id)], "the log of {id:?}");
        assert_eq!(inbox(second, id).await?, [posted(id)], "the inbox of {id:?}");
        claim.release().await?;
    }
    ids.sort_unstable();
    assert_lists(second, &query(|_| ()), &ids).await?;

    let claim = first.claim("a").await?.claim;
    claim.delete(None).await?;
    claim.release().await?;
    ids.retain(|&id| id != "a");
    assert_lists(second, &query(|it| it.statuses = vec![Status::Done]), &ids).await?;
    delete_all(first, &ids).await
}
