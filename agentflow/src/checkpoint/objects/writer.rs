//! Owning and writing one thread, by replacing its head.

use super::{
    Medium,
    format::{HEADS, Head, Holder, INBOXES, Inbox, Log},
    threads::{Clock, MAX_RACES, Stored, Threads, contended},
};
use crate::{
    checkpoint::{
        Commit, StorageError, StorageErrorKind,
        support::lease::{self, Acquired, Change, Lease, Lessor},
        watchers::{Audience, Key},
    },
    plumbing::lock,
};
use futures_util::{StreamExt, future::try_join, stream};
use object_store::path::Path;
use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};
use tokio::time::timeout;

/// How many leases are renewed, or claims released, at once.
const UPKEEP_CONCURRENCY: usize = 128;

/// The head as a claim last wrote it, which spares a step the read.
#[derive(Default)]
pub(super) struct Written(Mutex<Option<Stored<Head>>>);

type Tenancy = lease::Tenancy<Written>;

/// What a change does to the log. It is kept when the head must be written again, so that a
/// renewal does not undo a long upload.
struct Plan {
    before: Log,
    after: Log,
    /// Found before the head is replaced: any later, and they could be a new runner's parts.
    unused: Vec<Path>,
}

impl<M: Medium> Threads<M> {
    /// Replaces the head unless it has changed since it was read, and says whether it did.
    async fn save_held(
        &self,
        tenancy: &Tenancy,
        head: &mut Stored<Head>,
    ) -> Result<bool, StorageError> {
        if let Some(holder) = &mut head.value.holder {
            holder.lease_millis = tenancy.lease.map(Lease::millis);
        }
        head.value.revision += 1;
        let saved = self.save(HEADS, &tenancy.thread, head).await?;
        *lock(&tenancy.memo.0) = saved.then(|| head.clone());
        Ok(saved)
    }

    /// The head, if the claim holds it, as far as it knows.
    async fn held(
        &self,
        tenancy: &Tenancy,
        change: Change<'_>,
    ) -> Result<Stored<Head>, StorageError> {
        // A remembered head may be stale, so it serves only where the put itself will tell.
        let remembered = lock(&tenancy.memo.0).take().filter(|head| match change {
            Change::Commit(commit) => commit.check(head.value.log.end).is_ok(),
            Change::Release => true,
            Change::Trim(..) | Change::Delete(_) => false,
        });
        let head = match remembered {
            Some(head) => head,
            None => self.load(HEADS, &tenancy.thread).await?,
        };
        match &head.value.holder {
            Some(holder) if *holder.ticket == *tenancy.ticket => Ok(head),
            _ => Err(StorageErrorKind::Lost.into()),
        }
    }

    async fn plan(
        &self,
        thread: &str,
        before: Log,
        change: Change<'_>,
    ) -> Result<Plan, StorageError> {
        let parts = self.parts(thread);
        let after = match change {
            Change::Commit(commit) => parts.committed(&before, commit).await?,
            Change::Trim(first, attachments) => parts.trimmed(&before, first, attachments).await?,
            Change::Delete(_) => Log::default(),
            Change::Release => before.clone(),
        };
        let unused = match change {
            Change::Trim(..) | Change::Delete(_) => parts.unused_by(&after).await?,
            _ => parts.outdated(&before, &after),
        };
        Ok(Plan { before, after, unused })
    }

    /// Makes the rest of a change in the head. Gives the bodies to remove, if it discards anything.
    async fn edit(
        &self,
        thread: &str,
        head: &mut Head,
        change: Change<'_>,
    ) -> Result<Option<Vec<Path>>, StorageError> {
        let inbox = async || self.load::<Inbox>(INBOXES, thread).await.map(|it| it.value);
        if matches!(change, Change::Release | Change::Commit(Commit { release: true, .. })) {
            head.holder = None;
        }
        let bodies = match change {
            Change::Commit(commit) => {
                if commit.changes_summary() {
                    head.summary = commit.summary_after(head.summary(thread)?).map(Into::into);
                }
                if commit.discard.is_empty() {
                    return Ok(None);
                }
                let chosen: HashSet<_> = commit.discard.iter().collect();
                Self::discard(thread, head, inbox().await?, |id| chosen.contains(&id))
            }
            Change::Delete(unless_posted) => {
                let inbox = inbox().await?;
                let mut waiting =
                    inbox.messages.iter().filter(|it| !head.discarded.contains(&it.receipt));
                if waiting.any(|posted| Some(posted.topic) == unless_posted) {
                    return Err(StorageErrorKind::Conflict.into());
                }
                head.summary = None;
                Self::discard(thread, head, inbox, |_| true);
                self.bodies(thread).await?
            }
            Change::Trim(..) | Change::Release => return Ok(None),
        };
        Ok((!head.discarded.is_empty() || !bodies.is_empty()).then_some(bodies))
    }

    fn announce(&self, thread: &str, head: &Head, change: Change<'_>) {
        if matches!(change, Change::Trim(..))
            || matches!(change, Change::Commit(it) if !it.is_news())
        {
            return;
        }
        let summary = head.summary(thread).ok().flatten();
        let may_be_due = summary.as_ref().is_some_and(|summary| !summary.awaits.is_empty());
        let audience = Audience::of(summary.as_ref(), may_be_due, head.holder.is_none());
        self.watchers.wake(Key::of(thread), audience);
    }

    /// Makes a change for each claim. Gives `None` for one that failed, or would hold up the rest.
    async fn for_each(&self, tenancies: &[Arc<Tenancy>], change: Change<'_>) -> Vec<Option<bool>> {
        let was_held = async |tenancy: &Tenancy| match timeout(
            tenancy.patience(),
            self.apply(tenancy, change),
        )
        .await
        .ok()?
        {
            Ok(()) => Some(true),
            Err(error) => (error.kind() == StorageErrorKind::Lost).then_some(false),
        };
        let calls: Vec<_> = tenancies.iter().map(|tenancy| was_held(tenancy)).collect();
        stream::iter(calls).buffered(UPKEEP_CONCURRENCY).collect().await
    }
}

impl<M: Medium> Lessor for Threads<M> {
    type Memo = Written;

    const BOUNDS_ITS_UPKEEP: bool = true;

    async fn acquire(
        &self,
        tenancy: &Tenancy,
        displace: Option<&str>,
    ) -> Result<Acquired, StorageError> {
        let thread = &tenancy.thread;
        for _ in 0..MAX_RACES {
            let mut stored = self.load::<Head>(HEADS, thread).await?;
            if let Some(holder) = &stored.value.holder
                && displace != Some(&holder.ticket)
                && self.finds_alive(holder, stored.modified, &Clock::new()).await?
            {
                return Ok(Acquired::Held(holder.ticket.clone()));
            }
            let (ticket, runner) = (tenancy.ticket.to_string(), self.medium.runner());
            let before = stored.value.holder.replace(Holder { ticket, runner, lease_millis: None });
            // Read before the put, so that a failure here does not use up the sign of a takeover.
            let head = self.public_head(thread, &stored.value);
            let (head, inbox) = try_join(head, self.live_inbox(thread, &stored.value)).await?;
            if self.save_held(tenancy, &mut stored).await? {
                let (from, has_messages) =
                    (before.map(|it| it.ticket), !inbox.value.messages.is_empty());
                return Ok(Acquired::Taken { from, head: head.map(Box::new), has_messages });
            }
        }
        Err(contended())
    }

    async fn apply(&self, tenancy: &Tenancy, change: Change<'_>) -> Result<(), StorageError> {
        let thread = &tenancy.thread;
        let mut earlier: Option<Plan> = None;
        for _ in 0..MAX_RACES {
            let mut stored = self.held(tenancy, change).await?;
            let plan = match earlier.filter(|plan| plan.before == stored.value.log) {
                Some(plan) => plan,
                None => self.plan(thread, stored.value.log.clone(), change).await?,
            };
            stored.value.log = plan.after.clone();
            let bodies = self.edit(thread, &mut stored.value, change).await?;
            if self.save_held(tenancy, &mut stored).await? {
                self.announce(thread, &stored.value, change);
                if let Some(bodies) = bodies {
                    let sweep = matches!(change, Change::Delete(_));
                    self.purge_inbox(thread, &stored.value, bodies, sweep).await?;
                }
                return self.medium.remove(plan.unused).await;
            }
            earlier = Some(plan);
        }
        Err(contended())
    }

    async fn renew(&self, tenancies: &[Arc<Tenancy>]) -> Result<Vec<bool>, StorageError> {
        // Any write of the head renews its lease.
        let answers = self.for_each(tenancies, Change::Commit(&Commit::default())).await;
        if answers.iter().all(Option::is_none) {
            return Err(contended());
        }
        Ok(answers.into_iter().map(|was_held| was_held != Some(false)).collect())
    }

    async fn release(&self, tenancies: &[Arc<Tenancy>]) -> Result<Vec<bool>, StorageError> {
        let answers = self.for_each(tenancies, Change::Release).await;
        if answers.iter().all(Option::is_none) {
            return Err(contended());
        }
        Ok(answers.iter().map(Option::is_none).collect())
    }
}
