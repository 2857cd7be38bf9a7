//! Owning and writing one thread, by replacing its head.

use super::{
    Medium,
    format::{self, HEADS, Head, Holder, INBOXES, Inbox, Log},
    log::Parts,
    threads::{MAX_RACES, Stored, Threads, contended},
};
use crate::{
    checkpoint::{
        Claim, Pending, StorageError, StorageErrorKind,
        support::lease::{self, Change, Lease, Lessor, Tenancy},
    },
    plumbing::lock,
};
use object_store::path::Path;
use std::sync::Mutex;

struct Writer<M> {
    threads: Threads<M>,
    /// The head as this claim last wrote it, which spares a step the read.
    written: Mutex<Option<Stored<Head>>>,
}

/// What a change does to the log. It is kept when the head must be written again, so that a
/// heartbeat does not undo a long upload.
struct Plan {
    before: Log,
    after: Log,
    /// Found before the head is replaced: any later, and they could be a new runner's parts.
    unused: Vec<Path>,
}

impl<M: Medium> Threads<M> {
    pub(super) fn claim<'a>(&self, thread: &'a str) -> Pending<'a, Box<dyn Claim>> {
        lease::claim(Writer { threads: self.clone(), written: Mutex::default() }, thread)
    }
}

impl<M: Medium> Writer<M> {
    /// Replaces the head unless it has changed since it was read, and says whether it did.
    async fn save(&self, thread: &str, mut head: Stored<Head>) -> Result<bool, StorageError> {
        head.value.revision += 1;
        let (key, bytes) = (format::key(HEADS, thread), format::encode(&head.value)?);
        head.version = self.threads.medium.swap(&key, head.version.as_ref(), bytes).await?;
        let saved = head.version.is_some();
        *lock(&self.written) = saved.then_some(head);
        Ok(saved)
    }

    /// The head, if the claim holds it, as far as it knows.
    async fn held(
        &self,
        tenancy: &Tenancy,
        change: &Change<'_>,
    ) -> Result<Stored<Head>, StorageError> {
        // A remembered head may be stale, so it serves only where the put itself will tell.
        let remembered = lock(&self.written).take().filter(|head| match change {
            Change::Append(entry, _) => entry.seq == head.value.log.end,
            Change::Trim(_) => false,
            _ => true,
        });
        let head = match remembered {
            Some(head) => head,
            None => self.threads.load(HEADS, &tenancy.thread).await?,
        };
        match &head.value.holder {
            Some(holder) if *holder.ticket == *tenancy.ticket => Ok(head),
            _ => Err(StorageErrorKind::Lost.into()),
        }
    }

    async fn plan(
        parts: &Parts<'_, M>,
        before: Log,
        change: &Change<'_>,
    ) -> Result<Plan, StorageError> {
        let after = match change {
            Change::Append(entry, _) => parts.appended(&before, entry).await?,
            Change::Trim(first) => parts.trimmed(&before, first).await?,
            Change::Delete => Log::default(),
            _ => before.clone(),
        };
        let shrinks = matches!(change, Change::Trim(_) | Change::Delete);
        let unused = if shrinks { parts.unused_by(&after).await? } else { Vec::new() };
        Ok(Plan { before, after, unused })
    }

    /// Marks messages in the head as discarded, so that the head's fence covers the inbox too.
    async fn discard(
        &self,
        thread: &str,
        head: &mut Head,
        chosen: impl Fn(u64) -> bool,
    ) -> Result<(), StorageError> {
        let inbox = self.threads.load::<Inbox>(INBOXES, thread).await?.value.messages;
        let gone = inbox
            .into_iter()
            .filter(|posted| chosen(posted.id) || head.discarded.contains(&posted.receipt));
        head.discarded = gone.map(|posted| posted.receipt).collect();
        Ok(())
    }

    async fn purge_inbox(&self, thread: &str, head: &Head) -> Result<(), StorageError> {
        for _ in 0..MAX_RACES {
            if self.threads.save_inbox(thread, self.threads.live_inbox(thread, head).await?).await?
            {
                return Ok(());
            }
        }
        Err(contended())
    }
}

impl<M: Medium> Lessor for Writer<M> {
    fn lease(&self) -> Option<Lease> {
        self.threads.lease
    }

    async fn acquire(
        &self,
        tenancy: &Tenancy,
        displace: Option<&str>,
    ) -> Result<Option<String>, StorageError> {
        let medium = &self.threads.medium;
        for _ in 0..MAX_RACES {
            let mut head = self.threads.load::<Head>(HEADS, &tenancy.thread).await?;
            if let Some(holder) = head.value.holder
                && displace != Some(&holder.ticket)
                && medium.finds_alive(&holder, head.modified).await?
            {
                return Ok(Some(holder.ticket));
            }
            head.value.holder = Some(Holder {
                ticket: tenancy.ticket.to_string(),
                runner: medium.runner(),
                lease_millis: self.lease().map(Lease::millis),
            });
            if self.save(&tenancy.thread, head).await? {
                return Ok(None);
            }
        }
        Err(contended())
    }

    async fn apply(&self, tenancy: &Tenancy, change: Change<'_>) -> Result<(), StorageError> {
        let thread = &tenancy.thread;
        let parts = Parts::of(&*self.threads.medium, thread);
        let mut earlier: Option<Plan> = None;
        for _ in 0..MAX_RACES {
            let mut stored = self.held(tenancy, &change).await?;
            let head = &mut stored.value;
            let plan = match earlier.filter(|plan| plan.before == head.log) {
                Some(plan) => plan,
                None => Self::plan(&parts, head.log.clone(), &change).await?,
            };
            head.log = plan.after.clone();
            match &change {
                Change::Release => head.holder = None,
                Change::Append(_, summary @ Some(_)) => head.summary = summary.clone(),
                Change::Discard(ids) => self.discard(thread, head, |id| ids.contains(&id)).await?,
                Change::Delete => {
                    head.summary = None;
                    self.discard(thread, head, |_| true).await?;
                }
                Change::Renew | Change::Append(_, None) | Change::Trim(_) => {}
            }
            let discards = matches!(change, Change::Discard(_) | Change::Delete);
            let purge = (discards && !head.discarded.is_empty()).then(|| head.clone());
            if self.save(thread, stored).await? {
                if let Some(head) = purge {
                    self.purge_inbox(thread, &head).await?;
                }
                return parts.remove(plan.unused).await;
            }
            earlier = Some(plan);
        }
        Err(contended())
    }
}
