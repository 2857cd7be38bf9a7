//! Reads one thread from a checkpointer, and posts to it.

use super::{Cancel, Note, Queued, Record, Signal, TaskNote, Time, inbox};
use crate::{
    checkpoint::{
        Amendment, Checkpointer, Claimed, Entry, Head, MAX_ID_BYTES, Message, Summary, Topic,
        Watch, with_retries,
    },
    error::{Error, ErrorKind},
};
use serde::de::DeserializeOwned;
use std::{ops::Range, sync::Arc, time::Duration};

/// The bytes of records in the first page of a walk back through the log, and in the largest.
const PAGE_BYTES: Range<usize> = 16 << 10..1 << 20;

/// How far two machines' clocks are taken to be apart at most, where that only bounds a search.
const CLOCK_MARGIN: Duration = Duration::from_secs(3600);

/// One thread of a checkpointer.
#[derive(Clone)]
pub struct Log {
    pub checkpointer: Arc<dyn Checkpointer>,
    pub thread: Arc<str>,
}

/// A thread's summary and its newest record.
pub struct Tip {
    pub summary: Summary,
    pub last: Record,
}

/// A walk from some record back to the first, in pages that grow as it goes on.
pub struct Backwards {
    /// The record before which the next page ends.
    pub end: u64,
    bytes: usize,
}

impl Backwards {
    /// The next page, newest record first. It is empty at the end.
    pub async fn page(&mut self, log: &Log) -> Result<Vec<Record>, Error> {
        let (id, range) = (log.id()?, 0..self.end);
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let read = || log.checkpointer.read_back(id, range.clone(), self.bytes);
        let mut page = log.open_all(with_retries(read).await?).await?;
        self.end = page.first().map_or(0, |first| first.seq);
        self.bytes = (2 * self.bytes).min(PAGE_BYTES.end);
        page.reverse();
        Ok(page)
    }
}

impl Log {
    fn id(&self) -> Result<&str, Error> {
        let len = self.thread.len();
        if !(1..=MAX_ID_BYTES).contains(&len) {
            let message =
                format!("a thread id has 1 to {MAX_ID_BYTES} bytes, and this one has {len}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(&self.thread)
    }

    /// Adds the thread's id to an error, unless that id is what is wrong.
    pub fn blame(&self, error: Error) -> Error {
        match self.id() {
            Ok(id) => error.on_thread(id),
            Err(_) => error,
        }
    }

    pub async fn claim(&self) -> Result<Claimed, Error> {
        let id = self.id()?;
        Ok(with_retries(|| self.checkpointer.claim(id)).await?)
    }

    pub async fn tip(&self) -> Result<Option<Tip>, Error> {
        let id = self.id()?;
        self.open_head(with_retries(|| self.checkpointer.head(id)).await?).await
    }

    pub async fn open_head(&self, head: Option<Head>) -> Result<Option<Tip>, Error> {
        let Some(Head { summary, last }) = head else { return Ok(None) };
        Ok(Some(Tip { summary, last: self.open(last).await? }))
    }

    pub async fn summary(&self) -> Result<Option<Summary>, Error> {
        let id = self.id()?;
        Ok(with_retries(|| self.checkpointer.summary(id)).await?)
    }

    pub async fn amend(&self, amendment: &Amendment) -> Result<Option<Summary>, Error> {
        let id = self.id()?;
        Ok(with_retries(|| self.checkpointer.amend(id, amendment)).await?)
    }

    pub async fn watch(&self) -> Result<Watch, Error> {
        let id = self.id()?;
        Ok(with_retries(|| self.checkpointer.watch(Some(id))).await?)
    }

    pub async fn read(&self, range: Range<u64>) -> Result<Vec<Record>, Error> {
        self.open_all(self.entries(range).await?).await
    }

    pub async fn record(&self, seq: u64) -> Result<Option<Record>, Error> {
        Ok(self.read(seq..seq + 1).await?.pop())
    }

    /// Begins a walk back from the record before `end`.
    pub fn backwards(end: u64) -> Backwards {
        Backwards { end, bytes: PAGE_BYTES.start }
    }

    async fn entries(&self, range: Range<u64>) -> Result<Vec<Entry>, Error> {
        let id = self.id()?;
        if range.is_empty() {
            return Ok(Vec::new());
        }
        Ok(with_retries(|| self.checkpointer.read(id, range.clone())).await?)
    }

    async fn open_all(&self, entries: Vec<Entry>) -> Result<Vec<Record>, Error> {
        let mut records = Vec::with_capacity(entries.len());
        for entry in entries {
            records.push(self.open(entry).await?);
        }
        Ok(records)
    }

    async fn open(&self, entry: Entry) -> Result<Record, Error> {
        let seq = entry.seq;
        let error = match Record::open(entry) {
            Ok(record) => return Ok(record),
            Err(error) => error,
        };
        // A record that cannot be read belongs to the step after that of the one before it.
        let before = self.entries(seq.saturating_sub(1)..seq).await.unwrap_or_default().pop();
        let before = before.and_then(|entry| Record::open(entry).ok());
        Err(error.at_step(before.map_or(seq, |it| it.header.step.map_or(0, |step| step + 1))))
    }

    /// The record that commits `step`, which is `later` or before it.
    pub async fn find(&self, step: u64, later: &Record) -> Result<Option<Record>, Error> {
        if later.header.step == Some(step) && later.checkpoint().is_some() {
            return Ok(Some(later.clone()));
        }
        let steps_back = later.header.step.and_then(|last| last.checked_sub(step));
        let head = later.header.head.unwrap_or(later.seq);
        let Some(latest) = steps_back.and_then(|it| head.checked_sub(it)) else { return Ok(None) };
        // Without notes in between, the first guess is right.
        let (mut range, mut guess) = (0..latest + 1, latest);
        while !range.is_empty() {
            match self.record(guess).await? {
                Some(record) if record.header.step == Some(step) => {
                    if record.checkpoint().is_some() {
                        return Ok(Some(record));
                    }
                    match record.header.head {
                        Some(head) => return self.record(head).await,
                        None => range.end = guess,
                    }
                }
                Some(record) if record.header.step > Some(step) => range.end = guess,
                _ => range.start = guess + 1,
            }
            guess = range.start.midpoint(range.end);
        }
        Ok(None)
    }

    pub async fn post(&self, message: Message) -> Result<(), Error> {
        let id = self.id()?;
        Ok(with_retries(|| self.checkpointer.post(id, message.clone())).await?)
    }

    /// Posts a signal. Every try but the first is marked, so that a runner looks out for a double.
    pub async fn post_signal(&self, message: u64, signal: Signal) -> Result<(), Error> {
        let (id, mut first) = (self.id()?, Some(signal.seal(message)?));
        let (retry, mut sealed) = (Signal { is_retry: true, ..signal }, None);
        let post = || {
            let again = || sealed.get_or_insert_with(|| retry.seal(message).ok()).clone();
            let message = first.take().or_else(again).expect("it had the same size at first");
            self.checkpointer.post(id, message)
        };
        Ok(with_retries(post).await?)
    }

    /// The oldest signals with this key.
    pub async fn signals(&self, key: &str, limit: usize) -> Result<Vec<(u64, Signal)>, Error> {
        self.inbox(Topic::signal(key), limit).await
    }

    /// The inputs that wait, oldest first.
    pub async fn queued(&self, limit: usize) -> Result<Vec<Queued>, Error> {
        Ok(self.inbox(Topic::QUEUE, limit).await?.into_iter().map(|(_, it)| it).collect())
    }

    pub async fn cancels(&self) -> Result<Vec<(u64, Cancel)>, Error> {
        self.inbox(Topic::CANCEL, usize::MAX).await
    }

    async fn inbox<T: DeserializeOwned>(
        &self,
        topic: Topic,
        limit: usize,
    ) -> Result<Vec<(u64, T)>, Error> {
        let id = self.id()?;
        let messages = with_retries(|| self.checkpointer.inbox(id, topic, limit)).await?;
        messages.iter().map(inbox::open).collect()
    }

    /// Whether a task has taken the signal `message`, which was first sent at `sent_at`.
    pub async fn has_received(&self, message: u64, sent_at: Time) -> Result<bool, Error> {
        let mut walk = Self::backwards(u64::MAX);
        loop {
            let page = walk.page(self).await?;
            for record in &page {
                let is_it = |note: &Note| matches!(note, Note::Task(_, TaskNote::Received { message: it, .. }) if *it == message);
                if record.notes()?.iter().any(is_it) {
                    return Ok(true);
                }
            }
            if page.last().is_none_or(|oldest| oldest.header.at.after(CLOCK_MARGIN) < sent_at) {
                return Ok(false);
            }
        }
    }
}
