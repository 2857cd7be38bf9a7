use super::{
    Append, Checked, Handle, SIGNAL, assert_fails, discarding, entry, inbox, insist, last, message,
    numbered, standing, start, summary, summary_of, whole_log,
};
use crate::checkpoint::{Entry, Message, Status, StorageErrorKind::Conflict, Topic};
use futures_util::future::{try_join, try_join_all};
use std::ops::Range;

fn records(range: Range<u64>) -> Vec<Entry> {
    range.map(numbered).collect()
}

pub(super) async fn a_missing_thread_is_empty(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let claimed = first.claim("missing").await?;
    assert!(claimed.head.is_none() && !claimed.has_messages && !claimed.took_over);
    let claim = claimed.claim;
    assert_eq!(second.read_back("missing", 0..u64::MAX, 100).await?, []);
    assert_eq!(last(second, "missing").await?, None);
    assert_eq!(whole_log(second, "missing").await?, []);
    assert_eq!(inbox(second, "missing").await?, []);
    assert_eq!(summary_of(second, "missing").await?, None, "a claim alone makes no thread");
    claim.commit(&discarding(&[1])).await?;
    claim.delete(None).await?;
    claim.release().await
}

pub(super) async fn records_come_back_by_range(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let claim = start(first, "ranges", 12).await?;
    assert_eq!(last(second, "ranges").await?, Some(numbered(11)));
    assert_eq!(whole_log(second, "ranges").await?, records(0..12));
    for (start, end) in
        [(0, 1), (2, 11), (9, 40), (5, 5), (0, 0), (7, 3), (12, 13), (u64::MAX, u64::MAX)]
    {
        let found = second.read("ranges", start..end).await?;
        assert_eq!(found, records(start..end.min(12)), "reading {start}..{end}");
    }
    claim.release().await
}

pub(super) async fn only_the_next_record_is_taken(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let done = standing(Status::Done);
    let claim = first.claim("next").await?.claim;
    assert_fails(claim.append(numbered(1), Some(&done)).await, Conflict);
    claim.release().await?;
    start(first, "next", 2).await?.release().await?;

    let claim = second.claim("next").await?.claim;
    for seq in [0, 1, 3, u64::MAX] {
        assert_fails(claim.append(entry(seq, "wrong"), Some(&done)).await, Conflict);
        assert_fails(claim.append(entry(seq, "wrong"), None).await, Conflict);
    }
    claim.append(numbered(2), None).await?;
    assert_fails(claim.append(numbered(2), None).await, Conflict);
    assert_eq!(whole_log(first, "next").await?, records(0..3));
    assert_eq!(summary_of(first, "next").await?, Some(summary(Status::Running)));
    claim.release().await
}

pub(super) async fn any_bytes_come_back(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let claim = start(first, "bytes", 1).await?;
    for (seq, length) in [(1, 0), (2, 256), (3, 3 << 20)] {
        let bytes = (0..=u8::MAX).cycle().take(length).collect();
        let record = Entry { seq, bytes };
        let posted = Message::new(seq, SIGNAL, record.bytes.clone());
        claim.append(record.clone(), None).await?;
        first.post("bytes", posted.clone()).await?;
        assert!(last(second, "bytes").await? == Some(record), "a record of {length} bytes");
        assert!(inbox(second, "bytes").await?.pop() == Some(posted), "a message of {length} bytes");
    }
    claim.delete(None).await?;
    claim.release().await
}

pub(super) async fn trimming_keeps_the_rest(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let claim = start(first, "trim", 5).await?;
    // Twice, as after a lost reply.
    for _ in 0..2 {
        claim.trim(entry(3, "snapshot"), &[]).await?;
        assert_eq!(whole_log(second, "trim").await?, [entry(3, "snapshot"), numbered(4)]);
    }
    assert_eq!(second.read("trim", 0..3).await?, []);
    assert_eq!(second.read("trim", 4..5).await?, [numbered(4)]);
    assert_fails(claim.trim(numbered(2), &[]).await, Conflict);
    assert_fails(claim.trim(numbered(5), &[]).await, Conflict);
    assert_fails(claim.append(numbered(0), Some(&standing(Status::Done))).await, Conflict);

    claim.trim(entry(4, "newest"), &[]).await?;
    assert_eq!(last(second, "trim").await?, Some(entry(4, "newest")));
    assert_eq!(summary_of(second, "trim").await?, Some(summary(Status::Running)));
    claim.release().await?;
    let claim = second.claim("trim").await?.claim;
    claim.append(numbered(5), None).await?;
    assert_eq!(whole_log(first, "trim").await?, [entry(4, "newest"), numbered(5)]);
    claim.release().await
}

pub(super) async fn deleting_starts_afresh(first: Handle<'_>, second: Handle<'_>) -> Checked {
    start(first, "delete-not", 2).await?.release().await?;
    let claim = start(first, "delete", 3).await?;
    claim.trim(numbered(1), &[]).await?;
    second.post("delete", message(1)).await?;
    claim.delete(None).await?;
    assert_eq!(last(second, "delete").await?, None);
    assert_eq!(whole_log(second, "delete").await?, []);
    assert_eq!(inbox(second, "delete").await?, []);
    assert_eq!(summary_of(second, "delete").await?, None);
    assert_eq!(whole_log(second, "delete-not").await?, records(0..2));

    assert_fails(claim.append(numbered(3), None).await, Conflict);
    claim.append(entry(0, "again"), Some(&standing(Status::Done))).await?;
    assert_eq!(whole_log(second, "delete").await?, [entry(0, "again")]);
    assert_eq!(summary_of(second, "delete").await?, Some(summary(Status::Done)));
    claim.release().await
}

pub(super) async fn an_inbox_keeps_its_order(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let ids = [7, u64::MAX, 0, 1 << 63, u64::MAX - 1];
    for (id, storage) in ids.into_iter().zip([first, second].into_iter().cycle()) {
        storage.post("inbox", message(id)).await?;
    }
    second.post("inbox", Message::new(7, SIGNAL, [0])).await?;
    assert_eq!(inbox(first, "inbox").await?, ids.map(message));
    assert_eq!(summary_of(first, "inbox").await?, None, "a message alone makes no thread");

    let claim = first.claim("inbox").await?.claim;
    claim.commit(&discarding(&[])).await?;
    claim.commit(&discarding(&[u64::MAX, 7, 99])).await?;
    second.post("inbox", message(3)).await?;
    claim.release().await?;
    assert_eq!(inbox(second, "inbox").await?, [0, 1 << 63, u64::MAX - 1, 3].map(message));
    Ok(())
}

pub(super) async fn messages_posted_at_once_all_arrive<'a>(
    first: Handle<'a>,
    second: Handle<'a>,
) -> Checked {
    let claim = start(first, "posts", 1).await?;
    let post = |each: Handle<'a>, id| insist(move || each.post("posts", message(id)));
    let posts = (0..8).flat_map(|id| [first, second].map(|each| post(each, id)));
    try_join(try_join_all(posts), claim.append(numbered(1), None)).await?;
    let mut inbox = inbox(first, "posts").await?;
    inbox.sort_by_key(|message| message.id);
    assert_eq!(inbox, (0..8).map(message).collect::<Vec<_>>());
    assert_eq!(whole_log(second, "posts").await?, records(0..2));
    claim.release().await
}

pub(super) async fn threads_written_at_once_stay_apart(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let writers = (1..=16).map(|length| async move {
        let id = format!("apart-{length}");
        let claim = start(if length % 2 == 0 { first } else { second }, &id, length).await?;
        assert_fails(claim.append(numbered(0), None).await, Conflict);
        claim.append(entry(length, &id), None).await?;
        let expected = [records(0..length), vec![entry(length, &id)]].concat();
        assert_eq!(whole_log(first, &id).await?, expected);
        claim.release().await
    });
    try_join_all(writers).await.map(drop)
}

pub(super) async fn reading_back_stops_at_its_bytes(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let sized = |(seq, size): (u64, usize)| Entry { seq, bytes: vec![seq as u8; size].into() };
    let log: Vec<_> = (0..).zip([5, 10, 50_000, 0, 20, 50_000, 30, 40]).map(sized).collect();
    let claim = first.claim("back").await?.claim;
    for entry in &log {
        claim.append(entry.clone(), Some(&standing(Status::Running))).await?;
    }
    claim.trim(log[1].clone(), &[]).await?;
    for (range, bytes, expected) in [
        (0..u64::MAX, 0, 7..8),
        (0..u64::MAX, 69, 7..8),
        (0..u64::MAX, 70, 6..8),
        (0..u64::MAX, 50_089, 5..8),
        (0..u64::MAX, 50_090, 3..8),
        (0..u64::MAX, usize::MAX, 1..8),
        (4..7, usize::MAX, 4..7),
        (0..6, 10, 5..6),
        (0..5, 20, 3..5),
        (0..2, 100, 1..2),
        (0..1, 100, 0..0),
        (3..3, 100, 0..0),
        (8..u64::MAX, 100, 0..0),
    ] {
        let found = second.read_back("back", range.clone(), bytes).await?;
        assert!(found == log[expected], "reading {bytes} bytes of {range:?}");
    }
    claim.release().await
}

pub(super) async fn topics_are_queues_of_their_own(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let topics = [Topic::QUEUE, SIGNAL, Topic(u64::MAX)];
    let posted = |id: u64| Message::new(id, topics[id as usize % 3], vec![7; id as usize * 40]);
    for id in (0..9).rev() {
        first.post("topics", posted(id)).await?;
    }
    first.post("topics", Message::new(8, Topic::CANCEL, [])).await?;
    assert_eq!(second.inbox("topics", Topic::QUEUE, 2).await?, [6, 3].map(posted));
    assert_eq!(second.inbox("topics", topics[2], usize::MAX).await?, [8, 5, 2].map(posted));
    assert_eq!(second.inbox("topics", SIGNAL, 0).await?, []);
    assert_eq!(second.inbox("topics", Topic::CANCEL, 9).await?, []);

    let claimed = second.claim("topics").await?;
    assert!(claimed.has_messages && claimed.head.is_none());
    let claim = claimed.claim;
    claim.append(numbered(0), Some(&standing(Status::Done))).await?;
    claim.commit(&discarding(&[6, 3])).await?;
    first.post("topics", posted(6)).await?;
    assert_fails(claim.delete(Some(Topic::QUEUE)).await, Conflict);
    assert_eq!(first.inbox("topics", Topic::QUEUE, 9).await?, [0, 6].map(posted));
    assert_eq!(last(first, "topics").await?, Some(numbered(0)));
    claim.commit(&discarding(&[0, 6])).await?;
    claim.delete(Some(Topic::QUEUE)).await?;
    assert_eq!(inbox(first, "topics").await?, []);
    claim.release().await
}
