use super::backend::{Backend, Expect, Row, Time};
use crate::{checkpoint::Pending, plumbing::lock};
use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Mutex,
};

#[derive(Default)]
pub(super) struct Memory(Mutex<Rows>);

#[derive(Default)]
struct Rows {
    by_path: BTreeMap<Vec<u8>, Row>,
    by_expiry: BTreeSet<(Time, Vec<u8>)>,
}

impl Rows {
    fn live(&self, range: Range<Vec<u8>>, now: Time) -> impl Iterator<Item = &Row> {
        self.by_path.range(range).map(|(_, row)| row).filter(move |row| row.is_live(now))
    }

    fn insert(&mut self, row: Row) {
        self.remove(&row.path);
        self.by_expiry.extend(row.expires.map(|expires| (expires, row.path.clone())));
        self.by_path.insert(row.path.clone(), row);
    }

    fn remove(&mut self, path: &[u8]) {
        if let Some(Row { path, expires: Some(expires), .. }) = self.by_path.remove(path) {
            self.by_expiry.remove(&(expires, path));
        }
    }

    fn remove_all(&mut self, paths: &[Vec<u8>]) {
        paths.iter().for_each(|path| self.remove(path));
    }
}

impl Memory {
    fn with<'a, T>(&'a self, work: impl FnOnce(&mut Rows) -> T + Send + 'a) -> Pending<'a, T> {
        Box::pin(async move { Ok(work(&mut lock(&self.0))) })
    }
}

impl Backend for Memory {
    fn rows(&self, range: Range<Vec<u8>>, limit: usize, now: Time) -> Pending<'_, Vec<Row>> {
        self.with(move |rows| rows.live(range, now).take(limit).cloned().collect())
    }

    fn paths(&self, range: Range<Vec<u8>>, limit: usize, now: Time) -> Pending<'_, Vec<Vec<u8>>> {
        self.with(move |rows| rows.live(range, now).take(limit).map(|it| it.path.clone()).collect())
    }

    fn write<'a>(&'a self, row: &'a Row, expect: Expect) -> Pending<'a, bool> {
        self.with(move |rows| {
            let old = rows.by_path.get(&row.path);
            let live = old.filter(|old| old.is_live(row.updated));
            let expected = match expect {
                Expect::Anything => true,
                Expect::Nothing => live.is_none(),
                Expect::Version(version) => live.is_some_and(|old| old.version == version),
            };
            let allowed = expected || old.is_some_and(|old| old.version == row.version);
            if allowed {
                rows.insert(Row { created: live.unwrap_or(row).created, ..row.clone() });
            }
            allowed
        })
    }

    fn delete(&self, range: Range<Vec<u8>>) -> Pending<'_, ()> {
        self.with(|rows| {
            let paths: Vec<_> = rows.by_path.range(range).map(|(path, _)| path.clone()).collect();
            rows.remove_all(&paths);
        })
    }

    fn sweep(&self, now: Time, limit: usize) -> Pending<'_, usize> {
        self.with(move |rows| {
            let expired = rows.by_expiry.iter().take_while(|(expires, _)| *expires <= now);
            let paths: Vec<_> = expired.take(limit).map(|(_, path)| path.clone()).collect();
            rows.remove_all(&paths);
            paths.len()
        })
    }
}
