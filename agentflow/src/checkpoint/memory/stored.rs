//! One thread in memory.

use crate::checkpoint::{
    Commit, Entry, Head, Message, StorageError, StorageErrorKind, Summary, Topic,
    watchers::Audience,
};
use std::{
    collections::{BTreeMap, HashMap, hash_map},
    ops::Range,
    sync::Arc,
};

#[derive(Default)]
pub(super) struct Stored {
    log: Vec<Entry>,
    pub(super) inbox: Inbox,
    pub(super) attachments: HashMap<u128, Arc<[u8]>>,
    pub(super) summary: Option<Summary>,
    pub(super) holder: Holder,
    /// Goes up whenever a claim ends, which fences that claim.
    pub(super) generation: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Holder {
    #[default]
    Nobody,
    Alive,
    Killed,
}

impl Stored {
    pub(super) fn is_empty(&self) -> bool {
        self.log.is_empty() && self.inbox.is_empty()
    }

    pub(super) fn head(&self) -> Option<Head> {
        Some(Head::new(self.summary.clone()?, self.log.last()?.clone()))
    }

    /// How many records come before `seq`.
    fn position(&self, seq: u64) -> usize {
        self.log.partition_point(|entry| entry.seq < seq)
    }

    pub(super) fn records(&self, range: Range<u64>) -> &[Entry] {
        self.log.get(self.position(range.start)..self.position(range.end)).unwrap_or_default()
    }

    pub(super) fn has_awaited_message(&self) -> bool {
        let mut awaited = self.summary.iter().flat_map(|summary| &summary.awaits);
        awaited.any(|&topic| self.inbox.satisfies(topic))
    }

    pub(super) fn audience(&self) -> Audience {
        let released = self.holder != Holder::Alive;
        Audience::of(self.summary.as_ref(), self.has_awaited_message(), released)
    }

    /// Does all of a commit but its release.
    pub(super) fn commit(&mut self, commit: &Commit) -> Result<(), StorageError> {
        commit.check(self.log.last().map_or(0, |last| last.seq + 1))?;
        self.log.extend_from_slice(&commit.entries);
        if commit.changes_summary() {
            self.summary = commit.summary_after(self.summary.take());
        }
        commit.discard.iter().for_each(|&id| self.inbox.discard(id));
        for attachment in &commit.attachments {
            self.attachments.entry(attachment.id).or_insert_with(|| attachment.bytes.clone());
        }
        Ok(())
    }

    pub(super) fn trim(&mut self, first: Entry, attachments: &[u128]) -> Result<(), StorageError> {
        let position = self.position(first.seq);
        match self.log.get_mut(position) {
            Some(entry) if entry.seq == first.seq => *entry = first,
            _ => return Err(StorageErrorKind::Conflict.into()),
        }
        self.log.drain(..position);
        for id in attachments {
            self.attachments.remove(id);
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, unless_posted: Option<Topic>) -> Result<(), StorageError> {
        if unless_posted.is_some_and(|topic| self.inbox.of(topic).next().is_some()) {
            return Err(StorageErrorKind::Conflict.into());
        }
        *self = Self { holder: self.holder, generation: self.generation, ..Self::default() };
        Ok(())
    }
}

/// A topic, and how many messages were posted before.
type Place = (Topic, u64);

#[derive(Default)]
pub(super) struct Inbox {
    messages: BTreeMap<Place, Message>,
    places: HashMap<u64, Place>,
    posted: u64,
}

impl Inbox {
    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub(super) fn post(&mut self, message: Message) {
        if let hash_map::Entry::Vacant(free) = self.places.entry(message.id) {
            self.messages.insert(*free.insert((message.topic, self.posted)), message);
            self.posted += 1;
        }
    }

    pub(super) fn of(&self, topic: Topic) -> impl Iterator<Item = &Message> {
        self.messages.range((topic, 0)..=(topic, u64::MAX)).map(|(_, message)| message)
    }

    fn discard(&mut self, id: u64) {
        if let Some(place) = self.places.remove(&id) {
            self.messages.remove(&place);
        }
    }

    fn satisfies(&self, awaited: Topic) -> bool {
        // Signals have the highest topics.
        let highest = self.messages.last_key_value().map(|(_, message)| message);
        self.of(awaited).take(1).chain(highest).any(|message| awaited.matches(message.topic))
    }
}
