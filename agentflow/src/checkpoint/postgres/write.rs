//! Calling the functions that write.

use super::{
    Database, Value, column,
    read::{self, REST, SUMMARY},
};
use crate::checkpoint::{
    Amendment, Commit, Message, StorageError, StorageErrorKind, Summary, Ttl,
    support::{
        columns::{first_seq, millis},
        lease::{Acquired, Change, Lessor, Tenancy},
        sql::integer,
    },
    watchers::Key,
};
use std::sync::Arc;
use tokio_postgres::types::Type;

/// `function($1, $2, ..)`.
fn call(function: &str, values: &[Value<'_>]) -> String {
    let places: Vec<_> = (1..=values.len()).map(|place| format!("${place}")).collect();
    format!("{function}({})", places.join(", "))
}

/// The arguments that stand for an amendment, or for none.
#[derive(Default)]
struct Patch<'a> {
    labels: (Vec<&'a [u8]>, Vec<Option<&'a [u8]>>),
    metadata: (Vec<&'a [u8]>, Vec<Option<&'a [u8]>>),
    sets_ttl: Option<bool>,
    ttl: Option<i64>,
    created_at: Option<i64>,
    at: Option<i64>,
}

impl<'a> Patch<'a> {
    fn of(Amendment { labels, metadata, ttl, created_at, at }: &'a Amendment) -> Self {
        let labels =
            labels.iter().map(|(key, it)| (key.as_bytes(), it.as_ref().map(String::as_bytes)));
        Self {
            labels: labels.unzip(),
            metadata: metadata.iter().map(|(key, it)| (key.as_bytes(), it.as_deref())).unzip(),
            sets_ttl: Some(ttl.is_some()),
            ttl: match ttl {
                Some(Ttl::Of(ttl)) => Some(integer(ttl.as_millis())),
                Some(Ttl::Unlimited) | None => None,
            },
            created_at: created_at.map(millis),
            at: at.map(millis),
        }
    }

    fn values(&self) -> [Value<'_>; 8] {
        [
            (&self.labels.0, Type::BYTEA_ARRAY),
            (&self.labels.1, Type::BYTEA_ARRAY),
            (&self.metadata.0, Type::BYTEA_ARRAY),
            (&self.metadata.1, Type::BYTEA_ARRAY),
            (&self.sets_ttl, Type::BOOL),
            (&self.ttl, Type::INT8),
            (&self.created_at, Type::INT8),
            (&self.at, Type::INT8),
        ]
    }
}

impl Database {
    pub(super) async fn post(&self, id: &[u8], message: Message) -> Result<(), StorageError> {
        self.migrate().await?;
        let values: [Value<'_>; 5] = [
            (&id, Type::BYTEA),
            (&Key::of(id).to_notice(), Type::TEXT),
            (&message.id.cast_signed(), Type::INT8),
            (&message.topic.0.cast_signed(), Type::INT8),
            (&&*message.bytes, Type::BYTEA),
        ];
        self.query(&format!("SELECT {} IS NULL", call("agentflow_post", &values)), &values).await?;
        Ok(())
    }

    pub(super) async fn amend(
        &self,
        id: &[u8],
        change: &Amendment,
    ) -> Result<Option<Summary>, StorageError> {
        self.migrate().await?;
        let (patch, id): (_, [Value<'_>; 1]) = (Patch::of(change), [(&id, Type::BYTEA)]);
        let values = [&id[..], &patch.values()].concat();
        let statement = format!("SELECT {SUMMARY} FROM {} s", call("agentflow_amend", &values));
        let rows = self.query(&statement, &values).await?;
        rows.first().map(|row| Ok(read::listing(row)?.summary)).transpose()
    }

    /// Calls a function that checks the claim, and gives `false` on a conflict.
    async fn fenced(
        &self,
        function: &str,
        tenancy: &Tenancy,
        rest: &[Value<'_>],
    ) -> Result<(), StorageError> {
        let claim: [Value<'_>; 3] = [
            (&tenancy.thread.as_bytes(), Type::BYTEA),
            (&&*tenancy.ticket, Type::TEXT),
            (&tenancy.lease_millis(), Type::INT8),
        ];
        let values = [&claim, rest].concat();
        let done = self.scalar(&format!("SELECT {}", call(function, &values)), &values).await?;
        if done { Ok(()) } else { Err(StorageErrorKind::Conflict.into()) }
    }

    async fn commit(&self, tenancy: &Tenancy, commit: &Commit) -> Result<(), StorageError> {
        if let Some(entry) = commit.plain_step() {
            let values: [Value<'_>; 2] =
                [(&integer(entry.seq), Type::INT8), (&&*entry.bytes, Type::BYTEA)];
            return self.fenced("agentflow_commit_step", tenancy, &values).await;
        }
        let Commit { entries, standing, amendment, discard, attachments, release } = commit;
        let records: Vec<_> = entries.iter().map(|entry| &*entry.bytes).collect();
        let discard: Vec<_> = discard.iter().map(|id| id.cast_signed()).collect();
        let (ids, contents): (Vec<_>, Vec<_>) =
            attachments.iter().map(|it| (it.id.to_be_bytes().to_vec(), &*it.bytes)).unzip();
        let standing = standing.as_ref();
        let awaits = standing.iter().flat_map(|it| &it.awaits).map(|topic| topic.0.cast_signed());
        let patch = amendment.as_ref().map(Patch::of).unwrap_or_default();
        let values: [Value<'_>; 15] = [
            (&Key::of(&tenancy.thread).to_notice(), Type::TEXT),
            (&first_seq(commit), Type::INT8),
            (&commit.needs_log(), Type::BOOL),
            (&records, Type::BYTEA_ARRAY),
            (&discard, Type::INT8_ARRAY),
            (&ids, Type::BYTEA_ARRAY),
            (&contents, Type::BYTEA_ARRAY),
            (release, Type::BOOL),
            (&standing.map(|it| &it.graph), Type::TEXT),
            (&standing.map(|it| it.status.name()), Type::TEXT),
            (&standing.map(|it| millis(it.since)), Type::INT8),
            (&standing.and_then(|it| it.wake_at).map(millis), Type::INT8),
            (&awaits.collect::<Vec<_>>(), Type::INT8_ARRAY),
            (&standing.map(|it| i64::from(it.attempts)), Type::INT8),
            (&standing.and_then(|it| it.owner.as_deref()).map(str::as_bytes), Type::BYTEA),
        ];
        self.fenced("agentflow_commit", tenancy, &[&values[..], &patch.values()].concat()).await
    }

    /// Calls `function` for each claim, with its item of `third`, in one statement.
    async fn for_each(
        &self,
        function: &str,
        tenancies: &[Arc<Tenancy>],
        third: Value<'_>,
    ) -> Result<Vec<bool>, StorageError> {
        let (threads, tickets): (Vec<_>, Vec<_>) =
            tenancies.iter().map(|it| (it.thread.as_bytes(), &*it.ticket)).unzip();
        let statement = format!(
            "SELECT array_agg({function}(thread, ticket, third) ORDER BY place)
            FROM unnest($1, $2, $3) WITH ORDINALITY AS claims (thread, ticket, third, place)"
        );
        self.scalar(
            &statement,
            &[(&threads, Type::BYTEA_ARRAY), (&tickets, Type::TEXT_ARRAY), third],
        )
        .await
    }
}

impl Lessor for Database {
    type Memo = ();

    async fn acquire(
        &self,
        tenancy: &Tenancy,
        displace: Option<&str>,
    ) -> Result<Acquired, StorageError> {
        let values: [Value<'_>; 4] = [
            (&tenancy.thread.as_bytes(), Type::BYTEA),
            (&&*tenancy.ticket, Type::TEXT),
            (&tenancy.lease_millis(), Type::INT8),
            (&displace, Type::TEXT),
        ];
        let statement = format!(
            "SELECT {SUMMARY}, _seq, _bytes, _holder, _previous, _has_messages
            FROM agentflow_claim($1, $2, $3, $4), LATERAL (SELECT (_summary).*) s"
        );
        let row = self.row(&statement, &values).await?;
        if let Some(holder) = column(&row, REST + 2)? {
            return Ok(Acquired::Held(holder));
        }
        let head = column::<Option<i64>>(&row, REST)?.map(|_| read::head(&row)).transpose()?;
        let (from, has_messages) = (column(&row, REST + 3)?, column(&row, REST + 4)?);
        Ok(Acquired::Taken { from, head: head.map(Box::new), has_messages })
    }

    async fn apply(&self, tenancy: &Tenancy, change: Change<'_>) -> Result<(), StorageError> {
        let key = || Key::of(&tenancy.thread).to_notice();
        match change {
            Change::Commit(commit) => self.commit(tenancy, commit).await,
            Change::Trim(first, attachments) => {
                let ids: Vec<_> = attachments.iter().map(|id| id.to_be_bytes().to_vec()).collect();
                let values: [Value<'_>; 3] = [
                    (&integer(first.seq), Type::INT8),
                    (&&*first.bytes, Type::BYTEA),
                    (&ids, Type::BYTEA_ARRAY),
                ];
                self.fenced("agentflow_prune", tenancy, &values).await
            }
            Change::Delete(unless_posted) => {
                let topic = unless_posted.map(|topic| topic.0.cast_signed());
                let values: [Value<'_>; 2] = [(&key(), Type::TEXT), (&topic, Type::INT8)];
                self.fenced("agentflow_erase", tenancy, &values).await
            }
            Change::Release => {
                let values: [Value<'_>; 3] = [
                    (&tenancy.thread.as_bytes(), Type::BYTEA),
                    (&&*tenancy.ticket, Type::TEXT),
                    (&key(), Type::TEXT),
                ];
                self.query("SELECT agentflow_release($1, $2, $3)", &values).await.map(drop)
            }
        }
    }

    async fn renew(&self, tenancies: &[Arc<Tenancy>]) -> Result<Vec<bool>, StorageError> {
        let leases: Vec<_> = tenancies.iter().map(|it| it.lease_millis()).collect();
        self.for_each("agentflow_renew", tenancies, (&leases, Type::INT8_ARRAY)).await
    }

    async fn release(&self, tenancies: &[Arc<Tenancy>]) -> Result<Vec<bool>, StorageError> {
        let keys: Vec<_> = tenancies.iter().map(|it| Key::of(&it.thread).to_notice()).collect();
        self.for_each("agentflow_try_release", tenancies, (&keys, Type::TEXT_ARRAY)).await
    }
}
