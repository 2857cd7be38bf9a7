use super::{Checked, Handle, at, entry, message, numbered, start, summary, whole_log};
use crate::checkpoint::{
    Filter, Listing, MAX_ID_BYTES, Message, Query, Status, StorageError, Summary,
};
use std::time::{Duration, UNIX_EPOCH};

async fn pages(
    storage: Handle<'_>,
    filter: Filter,
    limit: usize,
) -> Result<Vec<Listing>, StorageError> {
    let mut all: Vec<Listing> = Vec::new();
    loop {
        let after = all.last().map(|last| last.id.clone());
        let page = storage.list(&Query { filter, after: after.clone(), limit }).await?;
        assert!(page.len() <= limit, "a page is no longer than its limit");
        assert!(page.iter().all(|listing| Some(&listing.id) > after.as_ref()), "pages move on");
        let is_last = page.len() < limit;
        all.extend(page);
        if is_last {
            return Ok(all);
        }
    }
}

async fn assert_lists(storage: Handle<'_>, filter: Filter, ids: &[&str]) -> Checked {
    for limit in [1, 2, 100] {
        let listed = pages(storage, filter, limit).await?;
        let listed: Vec<_> = listed.iter().map(|listing| &listing.id).collect();
        assert_eq!(listed, ids, "{filter:?}, in pages of {limit}");
    }
    Ok(())
}

async fn delete_all(storage: Handle<'_>, ids: &[&str]) -> Checked {
    for id in ids {
        let claim = storage.claim(id).await?;
        claim.delete().await?;
        assert_eq!(storage.summary(id).await?, None, "a deleted thread has no summary");
        claim.release().await?;
    }
    for filter in [Filter::All, Filter::Status(Status::Paused), Filter::Due(at(1 << 40))] {
        assert_lists(storage, filter, &[]).await?;
    }
    Ok(())
}

pub(super) async fn filters_and_pages(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let paused =
        |wake_at, awaits_signal| Summary { wake_at, awaits_signal, ..summary(Status::Paused) };
    let threads = [
        ("a", summary(Status::Done)),
        ("b", paused(Some(at(200)), false)),
        ("c", paused(None, true)),
        ("d", paused(Some(at(100)), true)),
        ("e", paused(None, true)),
        ("f", Summary { graph: "Gräph<'a>".to_owned(), ..summary(Status::Failed) }),
        ("g", summary(Status::Stopped)),
        ("h", paused(Some(UNIX_EPOCH - Duration::from_millis(5)), false)),
    ];
    first.post("c", message(1)).await?;
    for (id, summary) in threads.iter().rev() {
        let claim = start(first, id, 1).await?;
        claim.append(numbered(1), Some(summary)).await?;
        claim.append(numbered(2), None).await?;
        claim.release().await?;
    }
    for id in ["a", "d", "no log"] {
        first.post(id, message(1)).await?;
    }
    let expected = threads.map(|(id, summary)| Listing { id: id.to_owned(), summary });
    assert_eq!(pages(second, Filter::All, 3).await?, expected);
    for Listing { id, summary } in expected {
        assert_eq!(second.summary(&id).await?, Some(summary), "the summary of {id:?}");
    }
    assert_eq!(second.summary("no log").await?, None);
    assert_eq!(second.list(&Query { filter: Filter::All, after: None, limit: 0 }).await?, []);
    assert_lists(second, Filter::Status(Status::Running), &[]).await?;
    assert_lists(second, Filter::Status(Status::Paused), &["b", "c", "d", "e", "h"]).await?;
    assert_lists(second, Filter::Status(Status::Done), &["a"]).await?;
    assert_lists(second, Filter::Due(at(199)), &["c", "d", "h"]).await?;
    assert_lists(second, Filter::Due(at(200)), &["b", "c", "d", "h"]).await?;

    let claim = first.claim("c").await?;
    claim.discard(&[1]).await?;
    claim.release().await?;
    let claim = first.claim("d").await?;
    claim.append(numbered(3), Some(&summary(Status::Running))).await?;
    claim.release().await?;
    assert_lists(second, Filter::Due(at(200)), &["b", "h"]).await?;
    delete_all(first, &["a", "b", "c", "d", "e", "f", "g", "h", "no log"]).await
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
    let posted = |id: &str| Message { id: 1, bytes: id.as_bytes().into() };
    let mut claims = Vec::new();
    for id in &ids {
        let claim = first.claim(id).await?;
        claim.append(entry(0, id), Some(&summary(Status::Done))).await?;
        first.post(id, posted(id)).await?;
        claims.push(claim);
    }
    for (id, claim) in ids.iter().zip(claims) {
        assert_eq!(whole_log(second, id).await?, [entry(0, id)], "the log of {id:?}");
        assert_eq!(second.inbox(id).await?, [posted(id)], "the inbox of {id:?}");
        claim.release().await?;
    }
    ids.sort_unstable();
    assert_lists(second, Filter::All, &ids).await?;

    let claim = first.claim("a").await?;
    claim.delete().await?;
    claim.release().await?;
    ids.retain(|&id| id != "a");
    assert_lists(second, Filter::Status(Status::Done), &ids).await?;
    delete_all(first, &ids).await
}
