use super::{Append, Checked, Handle, SIGNAL, discarding, message, numbered, standing, start};
use crate::checkpoint::{Status, Watch};
use futures_util::FutureExt;
use std::time::Duration;

/// Makes a change, and checks that the watch then wakes, though nobody polled it meanwhile.
async fn assert_wakes(
    watch: &mut Watch,
    what: &str,
    change: impl Future<Output = Checked>,
) -> Checked {
    // A watch may wake for no reason, even all the time.
    let _ = (0..8).find(|_| watch.changed().now_or_never().is_none());
    change.await?;
    let woke = tokio::time::timeout(Duration::from_secs(60), watch.changed()).await;
    assert!(woke.is_ok(), "the watch sleeps through {what}");
    Ok(())
}

pub(super) async fn a_watch_wakes(first: Handle<'_>, second: Handle<'_>) -> Checked {
    let mut waiting = standing(Status::Paused);
    waiting.awaits = vec![SIGNAL];
    let (mut one, mut all) = (second.watch(Some("watched")).await?, second.watch(None).await?);
    let claim = start(first, "watched", 1).await?;
    assert_wakes(&mut one, "a standing", claim.append(numbered(1), Some(&waiting))).await?;
    assert_wakes(&mut all, "an awaited message", first.post("watched", message(1))).await?;
    assert_wakes(&mut one, "a message", first.post("watched", message(2))).await?;
    assert_wakes(&mut one, "a discard", claim.commit(&discarding(&[1]))).await?;
    assert_wakes(&mut one, "a deletion", claim.delete(None)).await?;
    assert_wakes(&mut one, "a release", claim.release()).await?;

    let claim = start(first, "watched", 1).await?;
    assert_wakes(&mut all, "a dropped run", async move { claim.release().await }).await
}
