//! How the server keeps a thread's metadata and marks in its summary. Later versions must go on
//! reading this.
//!
//! An entry of a client's metadata is a label if it is a short text, so that the index finds it, and
//! otherwise an entry of the summary's metadata. No key of a client's is stored under [`OWN`].

use crate::{
    CallId, Error, ErrorKind,
    checkpoint::{Amendment, MAX_LABEL_BYTES, Summary},
    server::wire::{Metadata, Timestamp},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::Duration;
use xxhash_rust::xxh3::xxh3_128;

/// What the keys of the host and the server begin with.
const OWN: &str = "agentflow.";

/// Labels the thread of a run that was started without one.
pub const TEMPORARY: &str = "agentflow.temporary";

/// Labels a thread that has had more texts than could be labels.
pub const UNINDEXED: &str = "agentflow.unindexed";

/// Begins an entry that holds a client's key beside its value, since that key is long or like ours.
const ESCAPED: &str = "agentflow.key.";

/// Begins an entry for each run that a client has deleted.
const DELETED: &str = "agentflow.deleted.";

/// The entry that holds [`Migrated`].
const MIGRATED: &str = "agentflow.migrated";

/// The value of a label that is only a mark.
pub const MARKED: &str = "true";

/// How many of a thread's labels clients may fill. The rest are for the host and for programs.
const MAX_LABELS: usize = 32;

/// So many leave room in a summary for the largest metadata.
const MAX_DELETED: usize = 400;

/// The times of a thread that was recorded in the store, which are finer than a summary's.
#[derive(Serialize, Deserialize)]
pub struct Migrated {
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// `updated_at` holds for as long as the summary has this time.
    pub since: Timestamp,
}

impl Migrated {
    pub fn of(summary: &Summary) -> Option<Self> {
        summary.metadata.get(MIGRATED)?;
        summary.metadata().find(|(key, _)| *key == MIGRATED)?.1.decode().ok()
    }

    pub fn add_to(&self, amendment: Amendment) -> Result<Amendment, Error> {
        amendment.metadata(MIGRATED, self)
    }
}

pub fn created_at(summary: &Summary) -> Timestamp {
    Migrated::of(summary).map_or(Timestamp(summary.created_at), |it| it.created_at)
}

pub fn updated_at(summary: &Summary) -> Timestamp {
    let since = Timestamp(summary.since);
    Migrated::of(summary).filter(|it| it.since == since).map_or(since, |it| it.updated_at)
}

fn is_plain(text: &str) -> bool {
    text.len() <= MAX_LABEL_BYTES && !text.contains('\0')
}

fn is_plain_key(key: &str) -> bool {
    is_plain(key) && !key.is_empty() && !key.starts_with(OWN)
}

/// The label that an entry is stored as, unless its thread is [`UNINDEXED`].
pub fn as_label<'a>(key: &str, value: &'a Value) -> Option<&'a str> {
    value.as_str().filter(|text| is_plain_key(key) && is_plain(text))
}

/// What clients and programs have attached to a thread.
pub fn metadata(summary: &Summary) -> Metadata {
    let entries = summary.metadata().filter_map(|(key, value)| match key {
        _ if key.starts_with(ESCAPED) => value.decode().ok(),
        _ if key.starts_with(OWN) => None,
        _ => Some((key.to_owned(), value.decode().unwrap_or_else(|_| format!("{value:?}").into()))),
    });
    let labels = summary.labels.iter().filter(|(key, _)| !key.starts_with(OWN));
    entries.chain(labels.map(|(key, text)| (key.clone(), text.as_str().into()))).collect()
}

/// What gives these entries to a thread with this summary, or to a new one.
pub fn with_metadata(summary: Option<&Summary>, metadata: &Metadata) -> Result<Amendment, Error> {
    let is_label = |key: &str| summary.is_some_and(|summary| summary.labels.contains_key(key));
    let mut room = MAX_LABELS.saturating_sub(summary.map_or(0, |summary| summary.labels.len()));
    let mut amendment = Amendment::default();
    for (key, value) in metadata.entries() {
        amendment = match as_label(key, value) {
            Some(text) if is_label(key) || room > 0 => {
                room -= usize::from(!is_label(key));
                amendment.metadata.insert(key.clone(), None);
                amendment.label(key, text)
            }
            Some(_) => amendment.label(UNINDEXED, MARKED).metadata(key, value)?,
            None if is_plain_key(key) => amendment.without_label(key).metadata(key, value)?,
            None => {
                let escaped = format!("{ESCAPED}{:032x}", xxh3_128(key.as_bytes()));
                amendment.metadata(escaped, &(key, value))?
            }
        };
    }
    Ok(amendment)
}

/// What gives a copy of this thread its labels and metadata, without what is true of it alone.
pub fn copy(summary: &Summary) -> Amendment {
    let mut amendment = Amendment::default();
    for (key, value) in &summary.metadata {
        let is_copied = key != MIGRATED && !key.starts_with(DELETED);
        amendment.metadata.insert(key.clone(), is_copied.then(|| value.clone()));
    }
    amendment.labels.extend(summary.labels.iter().map(|(key, it)| (key.clone(), Some(it.clone()))));
    let ttl = summary.ttl.filter(|_| !is_temporary(summary));
    amendment.without_label(TEMPORARY).expire_after(ttl)
}

pub fn temporary(amendment: Amendment, kept_for: Duration) -> Amendment {
    amendment.label(TEMPORARY, MARKED).expire_after(kept_for)
}

pub fn is_temporary(summary: &Summary) -> bool {
    summary.labels.contains_key(TEMPORARY)
}

fn deleted_key(run: CallId) -> String {
    format!("{DELETED}{run}")
}

pub fn is_deleted(summary: &Summary, run: CallId) -> bool {
    summary.metadata.contains_key(&deleted_key(run))
}

/// What hides a run from clients. Its record is part of the log, and goes with that.
pub fn without_run(summary: &Summary, run: CallId) -> Result<Amendment, Error> {
    if summary.metadata.keys().filter(|key| key.starts_with(DELETED)).count() >= MAX_DELETED {
        let message = format!("at most {MAX_DELETED} runs of a thread can be deleted one by one");
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let mut amendment = Amendment::default().metadata(deleted_key(run), &())?;
    amendment.at = Some(summary.since);
    Ok(amendment)
}
