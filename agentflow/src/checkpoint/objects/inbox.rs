//! A thread's messages: one object that lists them, and one more for each that is not small.

use super::{
    CONCURRENCY, Medium,
    format::{self, BODIES, Head, INBOXES, Inbox, Posted},
    threads::{MAX_RACES, Stored, Threads, contended},
};
use crate::checkpoint::{
    Message, StorageError, Topic,
    support::{bytes::Bytes, transient, unique_name},
    watchers::{Audience, Key},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use std::collections::HashSet;

/// A message of up to so many bytes is kept in the list.
const INLINE_BYTES: usize = 128;

fn body_key(thread: &str, receipt: &str) -> Path {
    format::key(BODIES, thread).join(receipt)
}

impl<M: Medium> Threads<M> {
    /// The inbox without what `head`, which must have been read first, has discarded.
    pub(super) async fn live_inbox(
        &self,
        thread: &str,
        head: &Head,
    ) -> Result<Stored<Inbox>, StorageError> {
        let mut inbox = self.load::<Inbox>(INBOXES, thread).await?;
        inbox.value.messages.retain(|posted| !head.discarded.contains(&posted.receipt));
        Ok(inbox)
    }

    /// Replaces the inbox unless it has changed since it was read, and says whether it did.
    pub(super) async fn save_inbox(
        &self,
        thread: &str,
        inbox: &mut Stored<Inbox>,
    ) -> Result<bool, StorageError> {
        inbox.value.revision += 1;
        self.save(INBOXES, thread, inbox).await
    }

    pub(super) async fn post(&self, thread: &str, message: Message) -> Result<(), StorageError> {
        self.migrate().await?;
        let _turn = self.turn(thread).await;
        let head = self.load_head(thread).await?;
        let inline = (message.bytes.len() <= INLINE_BYTES).then(|| Bytes(message.bytes.clone()));
        let (mut receipt, mut uploaded_in) = (unique_name(), None);
        for _ in 0..MAX_RACES {
            let mut inbox = self.live_inbox(thread, &head).await?;
            if inbox.value.messages.iter().any(|posted| posted.id == message.id) {
                let unused = uploaded_in.map(|_| body_key(thread, &receipt));
                return self.medium.remove(unused.into_iter().collect()).await;
            }
            if inline.is_none() && uploaded_in != Some(inbox.value.sweeps) {
                (receipt, uploaded_in) = (unique_name(), Some(inbox.value.sweeps));
                let body = Bytes(message.bytes.clone());
                self.medium.create(&body_key(thread, &receipt), format::encode(&body)?).await?;
            }
            let Message { id, topic, .. } = message;
            let posted = Posted { id, topic, receipt: receipt.clone(), inline: inline.clone() };
            inbox.value.messages.push(posted);
            if self.save_inbox(thread, &mut inbox).await? {
                let is_awaited = head.awaits(topic);
                self.watchers.wake(Key::of(thread), Audience::of(None, is_awaited, false));
                return Ok(());
            }
        }
        Err(contended())
    }

    pub(super) async fn inbox(
        &self,
        thread: &str,
        topic: Topic,
        limit: usize,
    ) -> Result<Vec<Message>, StorageError> {
        let inbox = self.live_inbox(thread, &self.load_head(thread).await?).await?.value;
        let wanted = inbox.messages.into_iter().filter(|posted| posted.topic == topic).take(limit);
        let loads: Vec<_> = wanted.map(|posted| self.message(thread, posted)).collect();
        stream::iter(loads).buffered(CONCURRENCY).try_collect().await
    }

    async fn message(&self, thread: &str, posted: Posted) -> Result<Message, StorageError> {
        let Bytes(bytes) = match posted.inline {
            Some(bytes) => bytes,
            None => {
                let key = body_key(thread, &posted.receipt);
                // Most likely it was discarded since the list was read.
                let missing = || transient(format!("the stored object {key} is missing"));
                format::decode(&key, &self.medium.get(&key).await?.ok_or_else(missing)?.bytes)?
            }
        };
        Ok(Message::new(posted.id, posted.topic, bytes))
    }

    /// Marks messages in the head as discarded, so that the head's fence covers the inbox too.
    /// Gives the keys of their bodies.
    pub(super) fn discard(
        thread: &str,
        head: &mut Head,
        inbox: Inbox,
        chosen: impl Fn(u64) -> bool,
    ) -> Vec<Path> {
        let mut gone = inbox.messages;
        gone.retain(|posted| chosen(posted.id) || head.discarded.contains(&posted.receipt));
        head.discarded = gone.iter().map(|posted| posted.receipt.clone()).collect();
        gone.retain(|posted| posted.inline.is_none());
        gone.iter().map(|posted| body_key(thread, &posted.receipt)).collect()
    }

    /// All the stored bodies, those of posts that failed or are under way included.
    pub(super) async fn bodies(&self, thread: &str) -> Result<Vec<Path>, StorageError> {
        let folder = format::key(BODIES, thread);
        self.medium.keys(&folder, &folder).try_collect().await
    }

    /// Takes out of the inbox what the saved `head` has discarded, and removes those of `bodies`
    /// that it then does not list. With `sweep`, posts that are under way upload theirs again.
    pub(super) async fn purge_inbox(
        &self,
        thread: &str,
        head: &Head,
        mut bodies: Vec<Path>,
        sweep: bool,
    ) -> Result<(), StorageError> {
        for _ in 0..MAX_RACES {
            let mut inbox = self.live_inbox(thread, head).await?;
            inbox.value.sweeps += u64::from(sweep);
            if self.save_inbox(thread, &mut inbox).await? {
                let used: HashSet<_> = inbox.value.messages.iter().map(|it| &*it.receipt).collect();
                bodies.retain(|key| !key.filename().is_some_and(|name| used.contains(name)));
                return self.medium.remove(bodies).await;
            }
        }
        Err(contended())
    }
}
