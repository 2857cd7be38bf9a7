//! The arguments of the script's writes.

use super::{
    link::{Link, counted, hex},
    read::{self, LABEL, METADATA, StoredHead},
};
use crate::checkpoint::{
    Amendment, Commit, Message, Standing, StorageError, StorageErrorKind, Summary, Ttl,
    support::{
        columns::{first_seq, millis},
        lease::{Acquired, Change, Lessor, Tenancy},
        sql::integer,
    },
    watchers::Key,
};
use redis::ToRedisArgs;
use std::sync::Arc;

/// Changes to the hash `thread:ID`. Each field is named once.
#[derive(Default)]
struct Patch {
    set: Vec<(String, Vec<u8>)>,
    remove: Vec<String>,
    at: Option<i64>,
}

impl Patch {
    fn put(&mut self, field: impl Into<String>, value: Option<impl Into<Vec<u8>>>) {
        match value {
            Some(value) => self.set.push((field.into(), value.into())),
            None => self.remove.push(field.into()),
        }
    }

    fn stand(&mut self, standing: &Standing) {
        let Standing { graph, status, since, wake_at, awaits, attempts, owner } = standing;
        let awaits: Vec<_> = awaits.iter().map(|topic| hex(topic.0)).collect();
        self.put("graph", Some(&**graph));
        self.put("status", Some(status.name()));
        self.put("since", Some(millis(*since).to_string()));
        self.put("wake_at", wake_at.map(|time| millis(time).to_string()));
        self.put("awaits", Some(awaits.join(" ")));
        self.put("attempts", Some(attempts.to_string()));
        self.put("owner", owner.as_deref());
    }

    fn amend(&mut self, Amendment { labels, metadata, ttl, created_at, at }: &Amendment) {
        labels.iter().for_each(|(key, it)| self.put(format!("{LABEL}{key}"), it.as_deref()));
        metadata.iter().for_each(|(key, it)| self.put(format!("{METADATA}{key}"), it.as_deref()));
        match ttl {
            Some(Ttl::Of(ttl)) => self.put("ttl", Some(integer(ttl.as_millis()).to_string())),
            Some(Ttl::Unlimited) => self.remove.push("ttl".to_owned()),
            None => {}
        }
        if let Some(time) = created_at {
            self.put("created_at", Some(millis(*time).to_string()));
        }
        self.at = at.map(millis);
    }

    fn into_arguments(self) -> impl ToRedisArgs + Sync {
        (counted(self.set), counted(self.remove), counted(self.at))
    }
}

fn notice(thread: &str) -> String {
    Key::of(thread).to_notice()
}

impl Link {
    pub(super) async fn post(&self, thread: &str, message: Message) -> Result<(), StorageError> {
        self.migrate().await?;
        let posted = (notice(thread), hex(message.id), hex(message.topic.0), &*message.bytes);
        self.call_adopting::<bool>("post", thread, posted).await.map(drop)
    }

    pub(super) async fn amend(
        &self,
        thread: &str,
        change: &Amendment,
    ) -> Result<Option<Summary>, StorageError> {
        self.migrate().await?;
        let mut patch = Patch::default();
        patch.amend(change);
        read::summary(thread, self.call_adopting("amend", thread, patch.into_arguments()).await?)
    }

    async fn fenced(
        &self,
        tenancy: &Tenancy,
        name: &str,
        rest: impl ToRedisArgs,
    ) -> Result<(), StorageError> {
        let refusal: Option<String> =
            self.call(name, &tenancy.thread, (&*tenancy.ticket, rest)).await?;
        match refusal.as_deref() {
            None => Ok(()),
            Some("conflict") => Err(StorageErrorKind::Conflict.into()),
            Some(_) => Err(StorageErrorKind::Lost.into()),
        }
    }

    async fn commit(&self, tenancy: &Tenancy, commit: &Commit) -> Result<(), StorageError> {
        let first = first_seq(commit).map(|seq| seq.to_string()).unwrap_or_default();
        let records = counted(commit.entries.iter().map(|entry| &*entry.bytes));
        let rest = commit.plain_step().is_none().then(|| {
            let mut patch = Patch::default();
            commit.standing.iter().for_each(|standing| patch.stand(standing));
            commit.amendment.iter().for_each(|amendment| patch.amend(amendment));
            (
                counted(commit.attachments.iter().map(|it| (it.id.to_string(), &*it.bytes))),
                counted(commit.standing.iter().map(|it| (it.status.name(), millis(it.since)))),
                patch.into_arguments(),
                counted(commit.discard.iter().copied().map(hex)),
                (notice(&tenancy.thread), commit.is_news(), commit.release),
            )
        });
        self.fenced(tenancy, "commit", (first, commit.needs_log(), records, rest)).await
    }

    async fn release_all<'a>(
        &self,
        tenancies: impl IntoIterator<Item = &'a Tenancy>,
    ) -> Result<(), StorageError> {
        let claims = tenancies.into_iter().map(|it| (&*it.thread, &*it.ticket, notice(&it.thread)));
        self.call("release", "", counted(claims)).await
    }
}

impl Lessor for Arc<Link> {
    type Memo = ();

    async fn acquire(
        &self,
        tenancy: &Tenancy,
        displace: Option<&str>,
    ) -> Result<Acquired, StorageError> {
        let asked = (&*tenancy.ticket, tenancy.lease_millis(), displace);
        let (is_taken, from, head, has_messages): (bool, Option<String>, StoredHead, bool) =
            self.call_adopting("acquire", &tenancy.thread, asked).await?;
        if !is_taken {
            return Ok(Acquired::Held(from.unwrap_or_default()));
        }
        let head = read::head(&tenancy.thread, head)?.map(Box::new);
        Ok(Acquired::Taken { from, head, has_messages })
    }

    async fn apply(&self, tenancy: &Tenancy, change: Change<'_>) -> Result<(), StorageError> {
        match change {
            Change::Commit(commit) => self.commit(tenancy, commit).await,
            Change::Trim(first, attachments) => {
                let attachments = counted(attachments.iter().map(u128::to_string));
                self.fenced(tenancy, "trim", (first.seq, &*first.bytes, attachments)).await
            }
            Change::Delete(unless_posted) => {
                let topic = counted(unless_posted.map(|topic| hex(topic.0)));
                self.fenced(tenancy, "delete", (notice(&tenancy.thread), topic)).await
            }
            Change::Release => self.release_all([tenancy]).await,
        }
    }

    async fn renew(&self, tenancies: &[Arc<Tenancy>]) -> Result<Vec<bool>, StorageError> {
        let leases =
            counted(tenancies.iter().map(|it| (&*it.thread, &*it.ticket, it.lease_millis())));
        self.call("renew", "", leases).await
    }

    async fn release(&self, tenancies: &[Arc<Tenancy>]) -> Result<Vec<bool>, StorageError> {
        let claims: Vec<&Tenancy> = tenancies.iter().map(|it| &**it).collect();
        self.release_all(claims).await?;
        Ok(vec![false; tenancies.len()])
    }
}
