//! A log's older records, as a shallow tree of parts, so that the head stays small.

use super::{
    CONCURRENCY, Medium,
    format::{self, Bytes, Log, PARTS, Part},
};
use crate::checkpoint::{
    Entry, StorageError, StorageErrorKind,
    support::{transient, unique_name},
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

    /// The log with one more record. Writes the parts that it needs.
    pub(super) async fn appended(&self, log: &Log, entry: &Entry) -> Result<Log, StorageError> {
        if entry.seq != log.end {
            return Err(StorageErrorKind::Conflict.into());
        }
        let mut log = Log { end: log.end + 1, ..log.clone() };
        log.tail.push(Bytes(entry.bytes.clone()));
        self.spill(&mut log).await?;
        Ok(log)
    }

    /// The log from `first` on. Writes the parts that it needs.
    pub(super) async fn trimmed(&self, log: &Log, first: &Entry) -> Result<Log, StorageError> {
        if !(log.start()..log.end).contains(&first.seq) {
            return Err(StorageErrorKind::Conflict.into());
        }
        let from_first = |start: u64, records: &[Bytes]| -> Vec<Bytes> {
            let later = (start..).zip(records).filter(|(seq, _)| *seq > first.seq);
            let later = later.map(|(_, bytes)| bytes.clone());
            [Bytes(first.bytes.clone())].into_iter().chain(later).collect()
        };
        let mut trimmed = Log { parts: Vec::new(), end: log.end, tail: log.tail.clone() };
        let mut leaves = self.leaves(log, &(first.seq..log.end), &mut HashSet::new()).await?;
        if let Some(cut) = leaves.first_mut() {
            let records = from_first(cut.start, &self.load::<Vec<Bytes>>(&cut.name).await?);
            *cut = self.store(0, first.seq..cut.end, &records).await?;
        } else {
            trimmed.tail = from_first(log.tail_start(), &log.tail);
        }
        for leaf in leaves {
            self.push(&mut trimmed.parts, leaf).await?;
        }
        self.spill(&mut trimmed).await?;
        Ok(trimmed)
    }

    /// The stored parts that `log` does not use, those of failed writes included.
    pub(super) async fn unused_by(&self, log: &Log) -> Result<Vec<Path>, StorageError> {
        let mut used = HashSet::new();
        self.leaves(log, &(0..log.end), &mut used).await?;
        let mut keys: Vec<Path> =
            self.medium.keys(&self.folder, &self.folder).try_collect().await?;
        keys.retain(|key| !key.filename().is_some_and(|name| used.contains(name)));
        Ok(keys)
    }

    pub(super) async fn remove(&self, keys: Vec<Path>) -> Result<(), StorageError> {
        let mut removals = self.medium.store().delete_stream(stream::iter(keys).map(Ok).boxed());
        while let Some(removal) = removals.next().await {
            match removal {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(M::classify(error)),
            }
        }
        Ok(())
    }

    async fn spill(&self, log: &mut Log) -> Result<(), StorageError> {
        let size: usize = log.tail.iter().map(|bytes| bytes.0.len()).sum();
        if size > TAIL_BYTES || log.tail.len() > TAIL_RECORDS {
            let leaf = self.store(0, log.tail_start()..log.end, &log.tail).await?;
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
            let parent =
                self.store(first.depth + 1, first.start..last.end, &group.as_slice()).await?;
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

    async fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T, StorageError> {
        let key = self.folder.clone().join(name);
        // Most likely the thread was trimmed or deleted since its head was read.
        let missing = || transient(format!("the stored object {key} is missing"));
        format::decode(&key, &self.medium.get(&key).await?.ok_or_else(missing)?.bytes)
    }

    async fn store(
        &self,
        depth: u8,
        seqs: Range<u64>,
        contents: &impl Serialize,
    ) -> Result<Part, StorageError> {
        let name = unique_name();
        let key = self.folder.clone().join(name.as_str());
        match self.medium.swap(&key, None, format::encode(contents)?).await? {
            Some(_) => Ok(Part { name, depth, start: seqs.start, end: seqs.end }),
            None => Err(transient(format!("the object {key} could not be created"))),
        }
    }
}
