//! A thread's labels, metadata and expiry. They are part of its summary, so they need no claim.

use super::{AnyThread, any::no_thread};
use crate::{
    checkpoint::{Amendment, MAX_LABEL_BYTES, Status, Summary, Ttl},
    codec::Payload,
    context::unstorable,
    error::{Error, ErrorKind},
    log::{Caller, Opening, Time},
};
use serde::Serialize;
use std::time::Duration;

const MAX_LABELS: usize = 64;
const MAX_METADATA_BYTES: usize = 64 << 10;

/// A hundred years. Every back end can hold a time that far ahead.
const MAX_TTL: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

impl Amendment {
    /// Sets a label.
    #[must_use]
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), Some(value.into()));
        self
    }

    /// Removes a label.
    #[must_use]
    pub fn without_label(mut self, key: impl Into<String>) -> Self {
        self.labels.insert(key.into(), None);
        self
    }

    /// Sets an entry of the metadata.
    pub fn metadata(
        mut self,
        key: impl Into<String>,
        value: &impl Serialize,
    ) -> Result<Self, Error> {
        let value = Payload::new(value).map_err(|why| unstorable("the metadata", why))?;
        self.metadata.insert(key.into(), Some(value.as_bytes().to_vec()));
        Ok(self)
    }

    /// Lets the thread expire once it has not changed for this long, or with `None` never.
    #[must_use]
    pub fn expire_after(self, ttl: impl Into<Option<Duration>>) -> Self {
        Self { ttl: Some(ttl.into().map_or(Ttl::Unlimited, Ttl::Of)), ..self }
    }
}

impl Summary {
    /// The entries of its metadata.
    pub fn metadata(&self) -> impl Iterator<Item = (&str, Payload)> {
        self.metadata.iter().map(|(key, bytes)| (&**key, Payload::from_bytes(bytes)))
    }
}

impl AnyThread {
    /// Makes the thread before its first input, with these labels and metadata. It belongs to
    /// `caller`. Fails with [`ErrorKind::AlreadyExists`] if it exists.
    pub async fn create(&self, caller: Option<Caller>, amendment: Amendment) -> Result<(), Error> {
        let created = async {
            let amendment = Amendment { ttl: amendment.ttl.or(self.ttl.map(Ttl::Of)), ..amendment };
            check(&amendment, None, caller.as_ref())?;
            let opening =
                Opening { caller, amendment: needed(amendment, None)?, ..Opening::default() };
            let claimed = self.claim_new("it exists already").await?;
            let opened = claimed.writer.thread().open(opening, Status::Done);
            claimed.end(opened).await
        };
        self.blamed(created.await)
    }

    /// Sets a label, by which [lists](super::Threads::label) find the thread. It works during a run.
    pub async fn label(
        &self,
        key: impl Into<String>,
        value: impl Into<String>,
    ) -> Result<(), Error> {
        self.amend(Amendment::default().label(key, value)).await.map(drop)
    }

    /// Changes labels, metadata or expiry, and gives the summary afterwards. It works during a run.
    pub async fn amend(&self, amendment: Amendment) -> Result<Summary, Error> {
        let amended = async {
            let summary = self.summary().await?.ok_or_else(no_thread)?;
            let Some(amendment) = needed(amendment, Some(&summary))? else { return Ok(summary) };
            let at = amendment.at.or(Some(Time::now().in_millis()));
            self.log.amend(&Amendment { at, ..amendment }).await?.ok_or_else(no_thread)
        };
        self.blamed(amended.await)
    }
}

/// Refuses what would take a thread with this summary past a limit.
pub fn check(
    amendment: &Amendment,
    summary: Option<&Summary>,
    caller: Option<&Caller>,
) -> Result<(), Error> {
    let invalid = |message: String| Err(Error::new(ErrorKind::InvalidInput, message));
    let values = amendment.labels.values().flatten().chain(caller.map(|caller| &caller.id));
    let mut texts = amendment.labels.keys().chain(amendment.metadata.keys()).chain(values);
    if let Some(long) = texts.find(|text| text.len() > MAX_LABEL_BYTES) {
        return invalid(format!(
            "a label, its key, a key of metadata and a caller's id have at most {MAX_LABEL_BYTES} \
             bytes, and {long:.32?} has {}",
            long.len()
        ));
    }
    let labels = summary.into_iter().flat_map(|summary| summary.labels.keys());
    let kept = labels.filter(|key| !amendment.labels.contains_key(*key)).count();
    if kept + amendment.labels.values().flatten().count() > MAX_LABELS {
        return invalid(format!("a thread has at most {MAX_LABELS} labels"));
    }
    let metadata = summary.into_iter().flat_map(|summary| &summary.metadata);
    let kept = metadata.filter(|(key, _)| !amendment.metadata.contains_key(*key));
    let given = amendment.metadata.iter().filter_map(|(key, value)| Some((key, value.as_ref()?)));
    if kept.chain(given).map(|(key, value)| key.len() + value.len()).sum::<usize>()
        > MAX_METADATA_BYTES
    {
        return invalid(format!("a thread has at most {MAX_METADATA_BYTES} bytes of metadata"));
    }
    Ok(())
}

/// The amendment as it is stored, unless it would change nothing.
pub fn needed(
    mut amendment: Amendment,
    summary: Option<&Summary>,
) -> Result<Option<Amendment>, Error> {
    if amendment == Amendment::default() {
        return Ok(None);
    }
    check(&amendment, summary, None)?;
    if let Some(Ttl::Of(ttl)) = &mut amendment.ttl {
        *ttl = Duration::from_millis((*ttl).min(MAX_TTL).as_millis() as u64);
    }
    for time in [&mut amendment.created_at, &mut amendment.at].into_iter().flatten() {
        *time = Time::from(*time).in_millis();
    }
    let changes = |summary: &Summary| {
        let mut amended = summary.clone();
        amended.amend(&amendment);
        amended != *summary
    };
    Ok(summary.is_none_or(changes).then_some(amendment))
}

/// What gives a new thread the labels, metadata and expiry of `summary`.
pub fn copy_of(Summary { labels, metadata, ttl, .. }: &Summary) -> Amendment {
    Amendment {
        labels: labels.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect(),
        metadata: metadata.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect(),
        ttl: ttl.map(Ttl::Of),
        ..Amendment::default()
    }
}
