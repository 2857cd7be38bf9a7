//! Reads one thread's records from a checkpointer.

use super::{Record, Signal};
use crate::{
    checkpoint::{Checkpointer, Claim, Entry, MAX_ID_BYTES, with_retries},
    error::{Error, ErrorKind},
};
use std::{ops::Range, sync::Arc};

/// One thread of a checkpointer.
#[derive(Clone)]
pub struct Log {
    pub checkpointer: Arc<dyn Checkpointer>,
    pub thread: Arc<str>,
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

    pub async fn claim(&self) -> Result<Box<dyn Claim>, Error> {
        let id = self.id()?;
        Ok(with_retries(|| self.checkpointer.claim(id)).await?)
    }

    pub async fn last(&self) -> Result<Option<Record>, Error> {
        let id = self.id()?;
        match with_retries(|| self.checkpointer.last(id)).await? {
            Some(entry) => Ok(self.open(vec![entry]).await?.pop()),
            None => Ok(None),
        }
    }

    #[cfg(feature = "server")]
    pub async fn summary(&self) -> Result<Option<crate::checkpoint::Summary>, Error> {
        let id = self.id()?;
        Ok(with_retries(|| self.checkpointer.summary(id)).await?)
    }

    pub async fn read(&self, range: Range<u64>) -> Result<Vec<Record>, Error> {
        self.open(self.entries(range).await?).await
    }

    async fn entries(&self, range: Range<u64>) -> Result<Vec<Entry>, Error> {
        let id = self.id()?;
        if range.is_empty() {
            return Ok(Vec::new());
        }
        Ok(with_retries(|| self.checkpointer.read(id, range.clone())).await?)
    }

    async fn open(&self, entries: Vec<Entry>) -> Result<Vec<Record>, Error> {
        let mut records = Vec::with_capacity(entries.len());
        for entry in entries {
            let seq = entry.seq;
            match Record::open(entry) {
                Ok(record) => records.push(record),
                Err(error) => return Err(error.at_step(self.step_of_unreadable(seq).await)),
            }
        }
        Ok(records)
    }

    /// A record that cannot be read belongs to the step after that of the one before it.
    async fn step_of_unreadable(&self, seq: u64) -> u64 {
        let before = self.entries(seq.saturating_sub(1)..seq).await.unwrap_or_default().pop();
        before.and_then(|entry| Record::open(entry).ok()).map_or(seq, |it| it.header.step + 1)
    }

    /// The record to read back from: the checkpoint of `step` if later steps follow it, or else
    /// the last record of all. Also whether it is that.
    pub async fn newest(&self, step: u64) -> Result<Option<(Record, bool)>, Error> {
        match self.last().await? {
            Some(last) if last.header.step > step => {
                Ok(self.find(step, &last).await?.map(|it| (it, false)))
            }
            last => Ok(last.map(|last| (last, true))),
        }
    }

    /// The record that holds the checkpoint of `step`.
    pub async fn find(&self, step: u64, last: &Record) -> Result<Option<Record>, Error> {
        let Some(later_steps) = last.header.step.checked_sub(step) else { return Ok(None) };
        let Some(latest) = last.seq.checked_sub(later_steps) else { return Ok(None) };
        // Without notes in between, the first guess is right.
        let (mut range, mut guess) = (0..latest + 1, latest);
        while !range.is_empty() {
            match self.read(guess..guess + 1).await?.pop() {
                Some(record) if record.header.step == step && record.checkpoint().is_some() => {
                    return Ok(Some(record));
                }
                Some(record) if record.header.step >= step => range.end = guess,
                _ => range.start = guess + 1,
            }
            guess = range.start.midpoint(range.end);
        }
        Ok(None)
    }

    pub async fn post(&self, signal: &Signal) -> Result<(), Error> {
        let (id, message) = (self.id()?, signal.seal()?);
        Ok(with_retries(|| self.checkpointer.post(id, message.clone())).await?)
    }

    pub async fn signals(&self) -> Result<Vec<(u64, Signal)>, Error> {
        let id = self.id()?;
        let messages = with_retries(|| self.checkpointer.inbox(id)).await?;
        messages.iter().map(|message| Ok((message.id, Signal::open(message)?))).collect()
    }
}
