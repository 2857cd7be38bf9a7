//! Reading and writing single items.

use super::{
    Item, MAX_VALUE_BYTES, Store,
    backend::{Expect, Row, Time},
    path,
};
use crate::{Error, ErrorKind, Payload, checkpoint::with_retries};
use serde::{Serialize, de::DeserializeOwned};
use std::{ops::Range, time::Duration};

/// One namespace of a [`Store`]. Its parts and keys may be any strings, within the limits.
#[derive(Clone, Debug)]
pub struct Namespace {
    pub(super) store: Store,
    pub(super) parts: Vec<String>,
    lifetime: Option<Duration>,
}

impl Namespace {
    pub(super) fn root(store: Store) -> Self {
        Self { store, parts: Vec::new(), lifetime: None }
    }

    /// The namespace under this one that has these further parts.
    #[must_use]
    pub fn nested(&self, parts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut nested = self.clone();
        nested.parts.extend(parts.into_iter().map(|part| part.as_ref().to_owned()));
        nested
    }

    /// The same namespace, where each item written through the result expires after `lifetime`.
    #[must_use]
    pub fn expiring(&self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self.clone() }
    }

    /// The value at `key`.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        self.item(key).await?.as_ref().map(Item::decode).transpose()
    }

    /// The value at `key`, with its times.
    pub async fn item(&self, key: &str) -> Result<Option<Item>, Error> {
        let rows = self.rows(&path::only(path::join(&self.parts, key)?), 1).await?;
        rows.first().map(Item::from_row).transpose()
    }

    /// Sets the value at `key`, and its expiry with it.
    pub async fn put<T: Serialize + ?Sized>(&self, key: &str, value: &T) -> Result<(), Error> {
        self.write(self.row(key, value)?, Expect::Anything).await.map(drop)
    }

    /// Sets the value at `key` unless it has one, and says whether it did. Of any number of
    /// callers at once, in any processes, one wins.
    pub async fn put_if_absent<T: Serialize + ?Sized>(
        &self,
        key: &str,
        value: &T,
    ) -> Result<bool, Error> {
        self.write(self.row(key, value)?, Expect::Nothing).await
    }

    /// Replaces an item of this namespace unless it has been written, deleted or has expired since
    /// it was read, and says whether it did.
    pub async fn put_if_unchanged<T: Serialize + ?Sized>(
        &self,
        read: &Item,
        value: &T,
    ) -> Result<bool, Error> {
        if read.namespace != self.parts {
            let Item { key, namespace, .. } = read;
            let message = format!("{key:?} was read from {namespace:?}, not {:?}", self.parts);
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.write(self.row(&read.key, value)?, Expect::Version(read.version)).await
    }

    /// Removes the item at `key`, if there is one.
    pub async fn delete(&self, key: &str) -> Result<(), Error> {
        self.remove(path::only(path::join(&self.parts, key)?)).await
    }

    /// Removes every item in this namespace and in those under it.
    pub async fn clear(&self) -> Result<(), Error> {
        self.remove(self.range()?).await
    }

    pub(super) fn range(&self) -> Result<Range<Vec<u8>>, Error> {
        path::prefix(&self.parts).map(path::starting_with)
    }

    pub(super) async fn rows(
        &self,
        range: &Range<Vec<u8>>,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        Ok(with_retries(|| self.store.backend().rows(range.clone(), limit, Time::now())).await?)
    }

    async fn remove(&self, range: Range<Vec<u8>>) -> Result<(), Error> {
        Ok(with_retries(|| self.store.backend().delete(range.clone())).await?)
    }

    fn row<T: Serialize + ?Sized>(&self, key: &str, value: &T) -> Result<Row, Error> {
        let path = path::join(&self.parts, key)?;
        let refuse = |kind, cause| Error::new(kind, format!("cannot store {key:?}: {cause}"));
        let value = Payload::new(value)
            .map_err(|cause| refuse(ErrorKind::Unstorable, cause.to_string()))?;
        let bytes = value.as_bytes().len();
        if bytes > MAX_VALUE_BYTES {
            let cause = format!("a value has at most {MAX_VALUE_BYTES} bytes, and it has {bytes}");
            return Err(refuse(ErrorKind::InvalidInput, cause));
        }
        let now = Time::now();
        Ok(Row {
            path,
            value: value.as_bytes().into(),
            version: crate::plumbing::random() as i64,
            created: now,
            updated: now,
            expires: self.lifetime.map(|lifetime| now.plus(lifetime)),
        })
    }

    async fn write(&self, row: Row, expect: Expect) -> Result<bool, Error> {
        if row.expires.is_some() {
            self.store.sweep_now_and_then().await;
        }
        Ok(with_retries(|| self.store.backend().write(&row, expect)).await?)
    }
}
