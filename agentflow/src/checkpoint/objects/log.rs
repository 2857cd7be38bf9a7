//! A log's older records, as a shallow tree of parts, so that the head stays small.

use super::{
    CONCURRENCY, Medium,
    format::{self, Log, PARTS, Part},
};
use crate::checkpoint::{
    Commit, Entry, StorageError, StorageErrorKind,
    budget::Budget,
    support::{bytes::Bytes, transient, unique_name},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use serde::{Serialize, de::DeserializeOwned};
use std::{collections::HashSet, ops::Range};

/// The head keeps its newest records until they pass either limit.
const TAIL_BYTES: usize = 32 << 10;
const TAIL_RECORDS: usize = 256;

/// So many parts of one depth are gathered into one part.
const FAN_OUT: usize = 32;

impl Log {
    fn tail_start(&self) -> u64 {
        self.end.saturating_sub(self.tail.len() as u64)
    }

    fn start(&self) -> u64 {
        self.parts.first().map_or(self.tail_start(), |part| part.start)
    }
}

/// The parts of one thread.
pub(super) struct Parts<'a, M> {
    medium: &'a M,
    folder: Path,
}

impl<'a, M: Medium> Parts<'a, M> {
    pub(super) fn of(medium: &'a M, thread: &str) -> Self {
        Self { medium, folder: format::key(PARTS, thread) }
    }

    pub(super) async fn read(
        &self,
        log: &Log,
        range: Range<u64>,
    ) -> Result<Vec<Entry>, StorageError> {
        let leaves = self.leaves(log, &range, &mut HashSet::new()).await?;
        let loaded = self.load_all::<Vec<Bytes>>(&leaves).await?;
        let runs = leaves
            .iter()
            .map(|leaf| leaf.start)
            .zip(&loaded)
            .chain([(log.tail_start(), &log.tail)]);
        let records = runs.flat_map(|(start, records)| (start..).zip(records));
        let wanted = records.filter(|(seq, _)| range.contains(seq));
        Ok(wanted.map(|(seq, bytes)| Entry { seq, bytes: bytes.0.clone() }).collect())
    }

    /// The newest records in `range` that fit into `bytes`. Loads only parts that have one.
    pub(super) async fn read_back(
        &self,
        log: &Log,
        range: Range<u64>,
        bytes: usize,
    ) -> Result<Vec<Entry>, StorageError> {
        let (mut found, mut budget, mut parts) =
            (Vec::new(), Budget::new(bytes), log.parts.clone());
        let (mut start, mut records) = (log.tail_start(), log.tail.clone());
        'full: loop {
            for (place, Bytes(bytes)) in std::mem::take(&mut records).into_iter().enumerate().rev()
            {
                let seq = start + place as u64;
                if range.contains(&seq) {
                    if !budget.take(bytes.len()) {
                        break 'full;
                    }
                    found.push(Entry { seq, bytes });
                }
            }
            match parts.pop().filter(|part| range.start < part.end) {
                None => break,
                Some(part) if part.start >= range.end => {}
                Some(part) if part.end <= range.end && !budget.fits(part.last_bytes) => break,
                Some(part) if part.depth > 0 => {
                    parts.extend(self.load::<Vec<Part>>(&part.name).await?)
                }
                Some(leaf) => (start, records) = (leaf.start, self.load(&leaf.name).await?),
            }
        }
        found.reverse();
        Ok(found)
    }

    /// The log with a commit's records and attachments. Writes the parts that it needs.
    pub(super) async fn committed(&self, log: &Log, commit: &Commit) -> Result<Log, StorageError> {
        commit.check(log.end)?;
        let mut log = log.clone();
        for entry in &commit.entries {
            log.end += 1;
            log.tail.push(Bytes(entry.bytes.clone()));
            self.spill(&mut log).await?;
        }
        self.attach(&mut log, &commit.attachments, &[]).await?;
        Ok(log)
    }

    /// The log from `first` on, without these attachments. Writes the parts that it needs.
    pub(super) async fn trimmed(
        &self,
        log: &Log,
        first: &Entry,
        attachments: &[u128],
    ) -> Result<Log, StorageError> {
        if !(log.start()..log.end).contains(&first.seq) {
            return Err(StorageErrorKind::Conflict.into());
        }
        let from_first = |start: u64, records: &[Bytes]| -> Vec<Bytes> {
            let later = (start..).zip(records).filter(|(seq, _)| *seq > first.seq);
            let later = later.map(|(_, bytes)| bytes.clone());
            [Bytes(first.bytes.clone())].into_iter().chain(later).collect()
        };
        let mut trimmed = Log { parts: Vec::new(), ..log.clone() };
        let mut leaves = self.leaves(log, &(first.seq..log.end), &mut HashSet::new()).await?;
        if let Some(cut) = leaves.first_mut() {
            let records = from_first(cut.start, &self.load::<Vec<Bytes>>(&cut.name).await?);
            *cut = self.leaf(first.seq..cut.end, &records).await?;
        } else {
            trimmed.tail = from_first(log.tail_start(), &log.tail);
        }
        for leaf in leaves {
            self.push(&mut trimmed.parts, leaf).await?;
        }
        self.spill(&mut trimmed).await?;
        self.attach(&mut trimmed, &[], attachments).await?;
        Ok(trimmed)
    }

    /// The stored parts that `log` does not use, those of failed writes included.
    pub(super) async fn unused_by(&self, log: &Log) -> Result<Vec<Path>, StorageError> {
        let attachments = self.catalog(log).await?.into_values();
        let mut used: HashSet<_> = attachments.chain(log.attachments.clone()).collect();
        self.leaves(log, &(0..log.end), &mut used).await?;
        let mut keys: Vec<Path> =
            self.medium.keys(&self.folder, &self.folder).try_collect().await?;
        keys.retain(|key| !key.filename().is_some_and(|name| used.contains(name)));
        Ok(keys)
    }

    async fn spill(&self, log: &mut Log) -> Result<(), StorageError> {
        let size: usize = log.tail.iter().map(|bytes| bytes.0.len()).sum();
        if size > TAIL_BYTES || log.tail.len() > TAIL_RECORDS {
            let leaf = self.leaf(log.tail_start()..log.end, &log.tail).await?;
            log.tail.clear();
            self.push(&mut log.parts, leaf).await?;
        }
        Ok(())
    }

    async fn push(&self, parts: &mut Vec<Part>, leaf: Part) -> Result<(), StorageError> {
        parts.push(leaf);
        while let Some(group @ [first, .., last]) = parts.last_chunk::<FAN_OUT>()
            && first.depth == last.depth
        {
            let name = self.create(&group.as_slice()).await?;
            let parent = Part { name, depth: first.depth + 1, start: first.start, ..*last };
            parts.truncate(parts.len() - FAN_OUT);
            parts.push(parent);
        }
        Ok(())
    }

    /// The parts with records in `range`, in order. Adds the name of each part met to `met`.
    async fn leaves(
        &self,
        log: &Log,
        range: &Range<u64>,
        met: &mut HashSet<String>,
    ) -> Result<Vec<Part>, StorageError> {
        let mut leaves = Vec::new();
        let mut level = log.parts.clone();
        while !level.is_empty() {
            level.retain(|part| part.start < range.end && range.start < part.end);
            met.extend(level.iter().map(|part| part.name.clone()));
            leaves.extend(level.extract_if(.., |part| part.depth == 0));
            level = self.load_all::<Vec<Part>>(&level).await?.concat();
        }
        leaves.sort_by_key(|leaf| leaf.start);
        Ok(leaves)
    }

    async fn load_all<T: DeserializeOwned>(&self, parts: &[Part]) -> Result<Vec<T>, StorageError> {
        let loads: Vec<_> = parts.iter().map(|part| self.load(&part.name)).collect();
        stream::iter(loads).buffered(CONCURRENCY).try_collect().await
    }

    pub(super) fn key(&self, name: &str) -> Path {
        self.folder.clone().join(name)
    }

    pub(super) async fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T, StorageError> {
        let key = self.key(name);
        // Most likely the thread was trimmed or deleted since its head was read.
        let missing = || transient(format!("the stored object {key} is missing"));
        format::decode(&key, &self.medium.get(&key).await?.ok_or_else(missing)?.bytes)
    }

    async fn leaf(&self, seqs: Range<u64>, records: &[Bytes]) -> Result<Part, StorageError> {
        let last_bytes = records.last().map_or(0, |last| last.0.len());
        let name = self.create(&records).await?;
        Ok(Part { name, depth: 0, start: seqs.start, end: seqs.end, last_bytes })
    }

    /// Writes a new part, and gives its name.
    pub(super) async fn create(&self, contents: &impl Serialize) -> Result<String, StorageError> {
        let name = unique_name();
        self.medium.create(&self.key(&name), format::encode(contents)?).await?;
        Ok(name)
    }
}
