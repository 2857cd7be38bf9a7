use super::{
    Append, Checked, Handle, assert_fails, commits::whole, discarding, entry, inbox, insist, last,
    message, numbered, standing, start, summary_of, whole_log,
};
use crate::checkpoint::{
    Checkpointer, Claim, Pending, Query, Status,
    StorageErrorKind::{Busy, Lost},
};
use futures_util::{FutureExt, future::join_all};

/// Checks that a claim which was taken over changes nothing, whatever the new runner does next.
///
/// `expire` must make the claim that `first` holds on the given thread look like a dead runner's,
/// by ending its lease or removing its lock, and must not claim the thread itself.
///
/// # Panics
/// If the back end breaks the contract, or a call fails that should not.
pub async fn check_takeover(
    first: &dyn Checkpointer,
    second: &dyn Checkpointer,
    expire: impl AsyncFnOnce(&str),
) {
    let id = "takeover";
    let checked: Checked = async {
        let stale = start(first, id, 2).await?;
        second.post(id, message(1)).await?;
        expire(id).await;
        let mut unclaimed = Query::first(usize::MAX);
        unclaimed.unclaimed = true;
        assert!(
            second.list(&unclaimed).await?.iter().any(|it| it.id == id),
            "it is listed as free"
        );
        let claimed = second.claim(id).await?;
        assert!(claimed.took_over, "the claim says that it took the thread over");
        let claim = claimed.claim;
        assert_fenced(&*stale, second, id).await?;
        assert!(stale.is_lost() && !claim.is_lost());

        claim.append(numbered(2), None).await?;
        claim.append(numbered(3), None).await?;
        claim.trim(entry(3, "snapshot"), &[]).await?;
        assert_fenced(&*stale, second, id).await?;
        claim.delete(None).await?;
        assert_fenced(&*stale, second, id).await?;

        stale.release().await?;
        assert_fails(first.claim(id).await, Busy);
        claim.release().await?;
        assert_fenced(&*stale, second, id).await
    }
    .await;
    checked.expect("a call failed during the takeover");
}

async fn assert_fenced(stale: &dyn Claim, storage: Handle<'_>, id: &str) -> Checked {
    let contents = || async {
        let log = whole_log(storage, id).await?;
        inbox(storage, id).await.map(|inbox| (log, inbox))
    };
    let before = (contents().await?, summary_of(storage, id).await?);
    for seq in [2, 0, 1, 3, 4] {
        assert_fails(
            stale.append(entry(seq, "stale"), Some(&standing(Status::Failed))).await,
            Lost,
        );
        assert_fails(stale.append(entry(seq, "stale"), None).await, Lost);
        assert_fails(stale.commit(&whole(&[seq])).await, Lost);
        assert_fails(stale.trim(entry(seq, "stale"), &[]).await, Lost);
    }
    assert_fails(stale.commit(&discarding(&[1])).await, Lost);
    assert_fails(stale.delete(None).await, Lost);
    assert_eq!((contents().await?, summary_of(storage, id).await?), before);
    Ok(())
}

/// Polls a call a few times, and drops it wherever that leaves it.
async fn cancel_after<T>(polls: u64, mut call: Pending<'_, T>) {
    for _ in 0..polls {
        if (&mut call).now_or_never().is_some() {
            return;
        }
        tokio::task::yield_now().await;
    }
}

pub(super) async fn a_claim_excludes_others(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let claim = start(first, "exclusive", 1).await?;
    for _ in 0..2 {
        assert_fails(first.claim("exclusive").await, Busy);
        assert_fails(second.claim("exclusive").await, Busy);
        claim.delete(None).await?;
    }
    second.claim("exclusive too").await?.claim.release().await?;
    claim.release().await?;
    second.claim("exclusive").await?.claim.release().await
}

pub(super) async fn one_of_many_claimants_wins(first: Handle<'_>, second: Handle<'_>) -> Checked {
    for _ in 0..5 {
        // Under contention a back end may say "try again", and the library then does.
        let handles = [first, second].repeat(2);
        let claims = join_all(handles.iter().map(|each| insist(|| each.claim("race")))).await;
        let (won, lost): (Vec<_>, Vec<_>) = claims.into_iter().partition(Result::is_ok);
        lost.into_iter().for_each(|refused| assert_fails(refused, Busy));
        assert_eq!(won.len(), 1, "exactly one claim succeeds");
        for claim in won {
            claim?.claim.release().await?;
        }
    }
    Ok(())
}

pub(super) async fn a_released_claim_writes_nothing(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let released = start(first, "released", 2).await?;
    first.post("released", message(1)).await?;
    released.release().await?;
    assert_fenced(&*released, second, "released").await?;

    let claim = first.claim("released").await?.claim;
    assert_fenced(&*released, second, "released").await?;
    released.release().await?;
    drop(released);
    assert_fails(second.claim("released").await, Busy);
    claim.append(numbered(2), None).await?;
    claim.release().await
}

pub(super) async fn a_dropped_claim_is_free_at_once(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    drop(start(first, "dropped", 1).await?);
    for seq in 1..20 {
        let claimed = first.claim("dropped").await?;
        assert!(!claimed.took_over, "a claim that was dropped is no dead runner's");
        claimed.claim.append(numbered(seq), None).await?;
    }
    assert_eq!(last(second, "dropped").await?, Some(numbered(19)));
    Ok(())
}

pub(super) async fn a_cancelled_claim_holds_nothing(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    start(second, "cancelled", 1).await?.release().await?;
    for seq in 1..20 {
        cancel_after(seq * seq, first.claim("cancelled")).await;
        let claim = first.claim("cancelled").await?.claim;
        claim.append(numbered(seq), None).await?;
        claim.release().await?;
    }
    Ok(())
}

pub(super) async fn a_cancelled_append_never_lands_late(
    first: Handle<'_>,
    second: Handle<'_>,
) -> Checked {
    let mut claim = start(first, "late", 1).await?;
    let mut next = 1;
    for round in 1..20 {
        cancel_after(round * round, claim.append(entry(next, "cancelled"), None)).await;
        drop(claim);
        claim = first.claim("late").await?.claim;
        let seen = whole_log(first, "late").await?;
        next = seen.last().map_or(0, |last| last.seq + 1);
        claim.append(numbered(next), None).await?;
        assert_eq!(whole_log(second, "late").await?, [seen, vec![numbered(next)]].concat());
        next += 1;
    }
    claim.release().await
}
