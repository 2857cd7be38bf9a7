//! The keys and contents of objects.

use crate::checkpoint::{
    StorageError, Summary, Topic,
    support::{
        bytes::Bytes,
        columns::{Columns, ColumnsV1},
        failure,
    },
};
use data_encoding::BASE32HEX_NOPAD;
use object_store::path::Path;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::collections::BTreeSet;
use xxhash_rust::xxh3::xxh3_64;

pub(super) const BODIES: &str = "messages";
pub(super) const HEADS: &str = "threads";
pub(super) const INBOXES: &str = "inboxes";
pub(super) const PARTS: &str = "parts";

/// File systems, and some S3 servers, allow 255 bytes between slashes.
const SEGMENT: usize = 200;

/// The key for a thread. Base32hex keeps the order of ids, needs no escaping, ignores case and
/// fits the longest id into S3's 1,024 bytes.
pub(super) fn key(folder: &str, thread: &str) -> Path {
    let mut name = BASE32HEX_NOPAD.encode(thread.as_bytes());
    for end in (SEGMENT..name.len()).step_by(SEGMENT).rev() {
        // The `_` keeps the folder apart from the file of an id that ends here.
        name.insert_str(end, "_/");
    }
    Path::from(format!("{folder}/{name}"))
}

/// The thread whose object in `folder` has this key, unless the object is not ours.
pub(super) fn thread_of(folder: &str, key: &Path) -> Option<String> {
    let name = key.as_ref().strip_prefix(folder)?.strip_prefix('/')?.replace("_/", "");
    String::from_utf8(BASE32HEX_NOPAD.decode(name.as_bytes()).ok()?).ok()
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Head {
    /// Goes up at each write, so that no two versions are alike.
    pub(super) revision: u64,
    pub(super) holder: Option<Holder>,
    pub(super) summary: Option<Columns>,
    pub(super) log: Log,
    /// The receipts of messages that are discarded, but may still be in the inbox object.
    pub(super) discarded: BTreeSet<String>,
}

impl Head {
    pub(super) fn summary(&self, thread: &str) -> Result<Option<Summary>, StorageError> {
        self.summary.clone().map(|columns| columns.into_summary(thread)).transpose()
    }

    pub(super) fn awaits(&self, posted: Topic) -> bool {
        self.summary.iter().flat_map(|it| &it.awaits).any(|topic| topic.matches(posted))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Holder {
    pub(super) ticket: String,
    /// In a folder, the name of its lock file.
    pub(super) runner: Option<String>,
    /// Where it is a lease, how long it lasts after the head was last written.
    pub(super) lease_millis: Option<i64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Log {
    pub(super) parts: Vec<Part>,
    /// The sequence number after the last record.
    pub(super) end: u64,
    /// The records after those in parts.
    pub(super) tail: Vec<Bytes>,
    /// The name of the part that lists the attachments.
    #[serde(default)]
    pub(super) attachments: Option<String>,
}

/// An immutable object: records at depth 0, and otherwise a list of parts one level down.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) name: String,
    pub(super) depth: u8,
    pub(super) start: u64,
    pub(super) end: u64,
    /// The size of its last record, which alone can be large. Schema 1 does not say.
    #[serde(default)]
    pub(super) last_bytes: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Inbox {
    pub(super) revision: u64,
    /// How often bodies that it did not list have been removed.
    pub(super) sweeps: u64,
    pub(super) messages: Vec<Posted>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Posted {
    pub(super) id: u64,
    /// Tells this posting from a later one with the same id.
    pub(super) receipt: String,
    pub(super) topic: Topic,
    /// Its contents, unless they are an object of their own, named by the receipt.
    pub(super) inline: Option<Bytes>,
}

/// An object that is replaced, and so has a form in each schema. That of schema 2 is a pair of
/// the version and the value, which is nothing that a writer of schema 1 can read.
pub(super) trait Versioned: Default + Serialize + DeserializeOwned {
    type V1: DeserializeOwned;

    fn from_v1(old: Self::V1) -> Self;

    fn encode(&self) -> Result<Vec<u8>, StorageError> {
        encode(&(2_u8, self))
    }

    /// The value, and whether it was in the form of schema 1.
    fn decode(key: &Path, bytes: &[u8]) -> Result<(Self, bool), StorageError> {
        match decode(key, bytes) {
            Ok((2_u8, value)) => Ok((value, false)),
            _ => Ok((Self::from_v1(decode(key, bytes)?), true)),
        }
    }
}

impl Versioned for Head {
    type V1 = (u64, Option<Holder>, Option<ColumnsV1>, Log, BTreeSet<String>);

    fn from_v1((revision, holder, summary, log, discarded): Self::V1) -> Self {
        Self { revision, holder, summary: summary.map(Into::into), log, discarded }
    }
}

impl Versioned for Inbox {
    type V1 = (u64, Vec<(u64, String, Bytes)>);

    fn from_v1((revision, messages): Self::V1) -> Self {
        let messages = messages.into_iter().map(|(id, receipt, bytes)| Posted {
            id,
            receipt,
            topic: Topic::of_schema_1(&bytes.0),
            inline: Some(bytes),
        });
        Self { revision, sweeps: 0, messages: messages.collect() }
    }
}

/// MessagePack, then its checksum.
pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>, StorageError> {
    let mut bytes = rmp_serde::to_vec(value).map_err(|error| failure(error.to_string()))?;
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    Ok(bytes)
}

pub(super) fn decode<T: DeserializeOwned>(key: &Path, bytes: &[u8]) -> Result<T, StorageError> {
    bytes
        .split_last_chunk()
        .filter(|(body, checksum)| xxh3_64(body) == u64::from_le_bytes(**checksum))
        .and_then(|(body, _)| rmp_serde::from_slice(body).ok())
        .ok_or_else(|| failure(format!("the stored object {key} is damaged")))
}
