use super::{
    Append, Checked, Handle, SIGNAL, assert_fails, at, entry, inbox, insist,
    lists::{assert_lists, query},
    message, numbered, standing, start, whole_log,
};
use crate::checkpoint::{
    Amendment, Attachment, Commit, Head, MAX_LABEL_BYTES, Status,
    StorageErrorKind::{Conflict, Lost},
    Summary, Topic, Ttl,
};
use futures_util::future::try_join;
use std::time::Duration;

fn attachment(id: u128) -> Attachment {
    Attachment { id, bytes: id.to_le_bytes().repeat(100).into() }
}

fn labelling(key: &str, value: Option<&str>) -> Amendment {
    let mut amendment = Amendment::default();
    amendment.labels.insert(key.to_owned(), value.map(str::to_owned));
    amendment
}

/// A commit with every part.
pub(super) fn whole(seqs: &[u64]) -> Commit {
    let mut standing = standing(Status::Paused);
    (standing.since, standing.wake_at, standing.attempts) = (at(5), Some(at(9)), u32::MAX);
    (standing.awaits, standing.owner) =
        (vec![Topic(u64::MAX), Topic::QUEUE], Some("é\0".to_owned()));
    let mut amendment = labelling(&"k".repeat(MAX_LABEL_BYTES), Some(&"v".repeat(MAX_LABEL_BYTES)));
    amendment.metadata.insert("\0".to_owned(), Some(vec![0, 0xff]));
    amendment.metadata.insert("empty".to_owned(), Some(Vec::new()));
    (amendment.ttl, amendment.at) = (Some(Ttl::Of(Duration::from_secs(1))), Some(at(7)));
    let mut commit = Commit::default();
    commit.entries = seqs.iter().copied().map(numbered).collect();
    (commit.standing, commit.amendment) = (Some(standing), Some(amendment));
    (commit.discard, commit.attachments) = (vec![1], vec![attachment(u128::MAX)]);
    commit.release = true;
    commit
}

pub(super) async fn a_commit_lands_whole_or_not_at_all(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let claim = start(first, "whole", 1).await?;
    second.post("whole", message(1)).await?;
    let before = second.summary("whole").await?;
    for seqs in [[0, 1], [2, 3], [1, 3], [1, 1]] {
        assert_fails(claim.commit(&whole(&seqs)).await, Conflict);
    }
    assert_eq!(second.head("whole").await?, before.clone().map(|it| Head::new(it, numbered(0))));
    assert_eq!(inbox(second, "whole").await?, [message(1)]);
    assert_eq!(second.attachment("whole", u128::MAX).await?, None);

    let commit = whole(&[1, 2]);
    claim.commit(&commit).await?;
    let claimed = second.claim("whole").await?;
    assert_eq!(claimed.head, commit.summary_after(before).map(|it| Head::new(it, numbered(2))));
    assert!(!claimed.has_messages && !claimed.took_over);
    assert_eq!(whole_log(second, "whole").await?, [0, 1, 2].map(numbered));
    assert_eq!(second.attachment("whole", u128::MAX).await?, Some(attachment(u128::MAX).bytes));
    assert_fails(claim.append(numbered(3), None).await, Lost);
    claimed.claim.release().await
}

pub(super) async fn only_a_thread_with_a_log_takes_a_commit_with_no_record(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let claim = first.claim("bare").await?.claim;
    assert_fails(claim.commit(&whole(&[])).await, Conflict);
    assert_fails(claim.append(numbered(0), None).await, Conflict);
    assert_eq!(second.amend("bare", &labelling("a", Some("b"))).await?, None);
    claim.commit(&Commit::default()).await?;
    claim.append(numbered(0), Some(&standing(Status::Running))).await?;
    let before = second.summary("bare").await?;
    assert_eq!(before, Some(Summary::after(None, &standing(Status::Running))));
    claim.commit(&whole(&[])).await?;
    let after = whole(&[]).summary_after(before);
    assert_eq!(second.head("bare").await?, after.map(|it| Head::new(it, numbered(0))));
    Ok(())
}

pub(super) async fn attachments_last_until_trimmed_or_deleted(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let claim = start(first, "attached", 2).await?;
    let mut commit = Commit::default();
    for ids in [[0, 1, 1], [1, 2, 1 << 64]] {
        commit.attachments = ids.map(attachment).into();
        claim.commit(&commit).await?;
    }
    assert_fails(claim.trim(numbered(2), &[0]).await, Conflict);
    claim.trim(entry(1, "snapshot"), &[1, 99]).await?;
    for (id, is_kept) in [(0, true), (1, false), (2, true), (1 << 64, true), (3, false)] {
        let expected = is_kept.then(|| attachment(id).bytes);
        assert_eq!(second.attachment("attached", id).await?, expected, "attachment {id}");
    }
    assert_eq!(second.attachment("another", 0).await?, None);
    claim.delete(None).await?;
    claim.append(numbered(0), Some(&standing(Status::Done))).await?;
    assert_eq!(second.attachment("attached", 0).await?, None);
    claim.release().await
}

pub(super) async fn amendments_patch_the_summary_and_its_indexes(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let claim = start(first, "amended", 1).await?;
    let mut expected = Summary::after(None, &standing(Status::Running));
    let mut later = labelling("colour", None);
    (later.ttl, later.created_at, later.at) = (Some(Ttl::Unlimited), Some(at(0)), Some(at(2)));
    later.metadata.insert("empty".to_owned(), None);
    let colours = ["red", "blue"].map(|colour| labelling("colour", Some(colour)));
    for change in colours.into_iter().chain(whole(&[]).amendment).chain([later]) {
        expected.amend(&change);
        assert_eq!(second.amend("amended", &change).await?.as_ref(), Some(&expected));
        assert_eq!(first.summary("amended").await?.as_ref(), Some(&expected));
        for colour in ["red", "blue"] {
            let has_it = expected.labels.get("colour").is_some_and(|it| it == colour);
            let query = query(|it| it.labels = vec![("colour".to_owned(), colour.to_owned())]);
            assert_lists(first, &query, &["amended"][..usize::from(has_it)]).await?;
        }
        let expired = first.list(&query(|it| it.expired_by = Some(at(1007)))).await?;
        assert_eq!(expired.iter().any(|it| it.id == "amended"), expected.ttl.is_some());
    }
    claim.append(numbered(1), Some(&standing(Status::Done))).await?;
    let expected = Summary::after(Some(expected), &standing(Status::Done));
    assert_eq!(second.summary("amended").await?, Some(expected));
    claim.release().await
}

pub(super) async fn amendments_and_commits_at_once_undo_nothing(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let claim = start(first, "both", 1).await?;
    for seq in 1..12 {
        let (mut standing, change) =
            (standing(Status::Running), labelling(&seq.to_string(), Some("")));
        standing.attempts = seq;
        let commit = insist(|| claim.append(numbered(seq.into()), Some(&standing)));
        try_join(commit, insist(|| second.amend("both", &change))).await?;
        let found = first.summary("both").await?.map(|it| (it.attempts, it.labels.len()));
        assert_eq!(found, Some((seq, seq as usize)));
    }
    claim.release().await
}

pub(super) async fn a_post_and_a_commit_at_once_leave_the_thread_due(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let mut waiting = standing(Status::Paused);
    (waiting.graph, waiting.awaits) = ("Racing".to_owned(), vec![SIGNAL]);
    let due = query(|it| (it.graphs, it.due_by) = (vec![waiting.graph.clone()], Some(at(0))));
    for round in 0..12 {
        // Every other time, the commit is the thread's first.
        let (claim, seq) = (start(first, "racing", round % 2).await?, round % 2);
        let commit = insist(|| claim.append(numbered(seq), Some(&waiting)));
        try_join(commit, insist(|| second.post("racing", message(round)))).await?;
        assert_eq!(second.list(&due).await?.len(), 1, "in round {round}");
        claim.delete(None).await?;
        claim.release().await?;
    }
    Ok(())
}
