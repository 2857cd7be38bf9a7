//! A frontier as stored: per node, its name, how many items it has, and those items.

use crate::{
    codec::{CodecError, scan},
    error::{Error, ErrorKind},
};

/// A stored task: its node's name, and its item.
pub type StoredTask<'a> = (&'a str, Option<&'a [u8]>);

pub fn tasks(mut bytes: &[u8]) -> Result<Vec<StoredTask<'_>>, Error> {
    let mut read = || {
        let mut tasks = Vec::new();
        while !bytes.is_empty() {
            let (name, items) = (scan::text(&mut bytes)?, scan::number(&mut bytes)?);
            if items == 0 {
                tasks.push((name, None));
            }
            for _ in 0..items {
                tasks.push((name, Some(scan::value(&mut bytes, 0)?)));
            }
        }
        Ok(tasks)
    };
    read().map_err(|why: CodecError| {
        Error::new(ErrorKind::Corrupt, format!("the frontier is damaged: {why}"))
    })
}

/// The names of the live nodes.
pub fn nodes(bytes: &[u8]) -> Result<Vec<&str>, Error> {
    let mut names: Vec<&str> = tasks(bytes)?.into_iter().map(|(name, _)| name).collect();
    names.dedup();
    Ok(names)
}
