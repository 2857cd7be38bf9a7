//! Without the feature `telemetry` no observer exists, so all that would call one compiles away.

use crate::error::ErrorKind;
use std::sync::Arc;

pub enum Observer {}

pub enum Part {}

impl Observer {
    #[inline]
    pub fn of_run(_graph: &'static str, _thread: Option<&str>) -> Option<Arc<Self>> {
        None
    }

    pub fn begin_step(&self, _step: u64) {}

    pub fn task(&self, _node: &'static str, _index: usize) -> Part {
        match *self {}
    }

    pub fn commit(&self) -> Part {
        match *self {}
    }

    pub fn retry(&self, _node: &'static str, _attempt: u32) {}

    pub fn end_step(&self) {}

    pub fn end(&self, _outcome: Result<&'static str, ErrorKind>) {}
}

impl Part {
    pub(super) fn enter(&self) -> impl Sized {}

    pub fn end(self, _outcome: Result<&'static str, ErrorKind>) {}
}

#[derive(Clone)]
pub struct CurrentSpan;

impl CurrentSpan {
    pub fn get() -> Self {
        Self
    }

    pub fn enter(&self) -> impl Sized {}
}
