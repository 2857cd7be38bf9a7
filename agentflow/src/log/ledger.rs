use super::{Id, Note, Notes, Parked, Record, Writer, encode};
use crate::{checkpoint::Status, error::Error, plumbing::lock};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

/// The notes of the step in flight, which all its tasks and subgraphs share. On a thread they are
/// written through to the log.
#[derive(Default)]
pub struct Ledger {
    notes: Mutex<Notes>,
    pub writer: Option<Arc<Writer>>,
    turns: Mutex<HashMap<Id, Arc<tokio::sync::Mutex<()>>>>,
}

impl Ledger {
    pub fn new(notes: Notes, writer: Arc<Writer>) -> Self {
        Self { notes: Mutex::new(notes), writer: Some(writer), turns: Mutex::default() }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.notes)
    }

    /// Takes notes that must land together. They are durable after the next [`Ledger::flush`].
    pub fn note(&self, notes: impl IntoIterator<Item = Note>) -> Result<(), Error> {
        self.note_in(&mut self.notes(), notes, None)
    }

    /// The same, for a caller that holds the notes, or changes the thread's status with them.
    pub fn note_in(
        &self,
        held: &mut Notes,
        notes: impl IntoIterator<Item = Note>,
        status: Option<Status>,
    ) -> Result<(), Error> {
        let notes: Vec<Note> = notes.into_iter().collect();
        let mut bytes = Vec::new();
        if self.writer.is_some() {
            notes.iter().for_each(|note| encode(note, &mut bytes));
            Record::check_size(bytes.len())?;
        }
        notes.into_iter().for_each(|note| held.apply(note));
        if let Some(writer) = &self.writer {
            writer.queue_notes(bytes, status.map(|status| held.standing(status)));
        }
        Ok(())
    }

    /// Notes the tasks whose waits have changed.
    pub fn park(&self, tasks: Vec<Parked>, status: Option<Status>) -> Result<(), Error> {
        let notes = &mut *self.notes();
        let changed = tasks.into_iter().filter(|parked| {
            notes.parked.get(&parked.task) != Some(parked) || notes.outdated.contains(&parked.task)
        });
        let changed: Vec<Note> = changed.map(Note::Parked).collect();
        self.note_in(notes, changed, status)
    }

    pub async fn flush(&self) -> Result<(), Error> {
        match &self.writer {
            Some(writer) => writer.flush().await,
            None => Ok(()),
        }
    }

    /// Waits until no other call holds `id`.
    pub async fn take_turn(&self, id: Id) -> impl Sized + Send + use<> {
        let turn = lock(&self.turns).entry(id).or_default().clone();
        turn.lock_owned().await
    }

    pub async fn refresh_inbox(&self) -> Result<(), Error> {
        if let Some(writer) = &self.writer {
            let signals = writer.log.signals().await?;
            self.notes().fill_inbox(signals);
        }
        Ok(())
    }

    /// Makes way for a new frontier. The inbox must lose what was received first: these notes are
    /// all that keeps a message from being received twice.
    pub async fn clear(&self) -> Result<(), Error> {
        let received: Vec<u64> = self.notes().received.iter().copied().collect();
        if let Some(writer) = self.writer.as_ref().filter(|_| !received.is_empty()) {
            writer.flush().await?;
            writer.discard(&received).await?;
        }
        self.notes().clear();
        lock(&self.turns).clear();
        Ok(())
    }
}
