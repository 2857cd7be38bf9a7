//! The keys and contents of objects.

use crate::checkpoint::{
    StorageError,
    support::{columns::Columns, failure},
};
use data_encoding::BASE32HEX_NOPAD;
use object_store::path::Path;
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned, Visitor},
};
use std::{fmt, sync::Arc};
use xxhash_rust::xxh3::xxh3_64;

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

/// The thread whose head has this key, unless the object is not ours.
pub(super) fn thread_of(head: &Path) -> Option<String> {
    let name = head.as_ref().strip_prefix(HEADS)?.strip_prefix('/')?.replace("_/", "");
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
    pub(super) discarded: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Holder {
    pub(super) ticket: String,
    /// In a folder, the name of its lock file.
    pub(super) runner: Option<String>,
    /// In a bucket, how long it lasts after the head was last written.
    pub(super) lease_millis: Option<i64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Log {
    pub(super) parts: Vec<Part>,
    /// The sequence number after the last record.
    pub(super) end: u64,
    /// The records after those in parts.
    pub(super) tail: Vec<Bytes>,
}

/// An immutable object: records at depth 0, and otherwise a list of parts one level down.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    pub(super) name: String,
    pub(super) depth: u8,
    pub(super) start: u64,
    pub(super) end: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Inbox {
    pub(super) revision: u64,
    pub(super) messages: Vec<Posted>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Posted {
    pub(super) id: u64,
    /// Tells this posting from a later one with the same id.
    pub(super) receipt: String,
    pub(super) bytes: Bytes,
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
