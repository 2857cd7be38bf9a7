//! A thread's attachments: a part for each, and one that lists them.

use super::{Medium, format::Log, log::Parts};
use crate::checkpoint::{Attachment, StorageError, support::bytes::Bytes};
use object_store::path::Path;
use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::Arc,
};

/// The name of each attachment's part.
type Catalog = BTreeMap<u128, String>;

impl<M: Medium> Parts<'_, M> {
    pub(super) async fn catalog(&self, log: &Log) -> Result<Catalog, StorageError> {
        match &log.attachments {
            Some(name) => self.load(name).await,
            None => Ok(Catalog::new()),
        }
    }

    pub(super) async fn attachment(
        &self,
        log: &Log,
        id: u128,
    ) -> Result<Option<Arc<[u8]>>, StorageError> {
        let Some(name) = self.catalog(log).await?.remove(&id) else { return Ok(None) };
        Ok(Some(self.load::<Bytes>(&name).await?.0))
    }

    /// Changes which attachments the log has. Writes the parts that it needs.
    pub(super) async fn attach(
        &self,
        log: &mut Log,
        added: &[Attachment],
        removed: &[u128],
    ) -> Result<(), StorageError> {
        if added.is_empty() && removed.is_empty() {
            return Ok(());
        }
        let mut catalog = self.catalog(log).await?;
        let mut is_changed = false;
        for id in removed {
            is_changed |= catalog.remove(id).is_some();
        }
        for Attachment { id, bytes } in added {
            if let Entry::Vacant(free) = catalog.entry(*id) {
                free.insert(self.create(&Bytes(bytes.clone())).await?);
                is_changed = true;
            }
        }
        if is_changed {
            log.attachments = Some(self.create(&catalog).await?);
        }
        Ok(())
    }

    /// The list of attachments that `after` has replaced, if it has.
    pub(super) fn outdated(&self, before: &Log, after: &Log) -> Vec<Path> {
        let replaced =
            before.attachments.iter().filter(|_| before.attachments != after.attachments);
        replaced.map(|name| self.key(name)).collect()
    }
}
