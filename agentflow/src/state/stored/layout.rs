//! What a whole state must say beyond its values, so that older code can still open it.
//!
//! Every field is stored, since its default may be random or change with a deploy. One that
//! nothing has written is marked, and code that does not know it carries it along.

use super::{
    Durable,
    fields::FieldOf,
    image::{Image, put_name, stored_fields},
};
use crate::codec::{self, CodecError, Defaults, scan::Frame};

#[derive(Default)]
pub(super) struct FieldLayout {
    pub is_written: bool,
    pub defaults: Defaults,
}

impl FieldLayout {
    /// Writes the whole value of the field at `index`.
    pub fn write<S: Durable>(
        &self,
        state: &S,
        index: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), CodecError> {
        let start = out.len();
        codec::write_checked_by(&FieldOf(state, index), out, 0, &|from, to| {
            state.reread_field(index, from, to)
        })?;
        self.defaults.mark(out, start, 0);
        Ok(())
    }
}

pub(super) struct Layout {
    pub fields: Vec<FieldLayout>,
    /// The unwritten fields that only other code knows.
    foreign: Vec<(String, Vec<u8>)>,
    /// The state may have been given whole, as a subgraph's is, and nothing of it is stored yet.
    pub may_be_given: bool,
}

impl Layout {
    pub fn new<S: Durable>() -> Self {
        let fields = S::NAMES.iter().map(|_| FieldLayout::default()).collect();
        Self { fields, foreign: Vec::new(), may_be_given: true }
    }

    pub fn restore<S: Durable>(&mut self, image: &Image<'_>, state: &S) -> bool {
        *self = Self { may_be_given: false, ..Self::new::<S>() };
        if image.version != S::VERSION {
            self.fields.iter_mut().for_each(|field| field.is_written = true);
            return false;
        }
        let mut fitting = 0;
        for stored in &image.fields {
            match S::position(stored.name) {
                Some(index) if !S::NAMES[index].skipped => {
                    let field = &mut self.fields[index];
                    field.is_written |= stored.is_written;
                    let fits = field.defaults.learn(&stored.bytes, &FieldOf(state, index));
                    fitting += usize::from(fits && S::NAMES[index].current == stored.name);
                }
                None if !S::RETIRED.contains(&stored.name) => {
                    self.foreign.push((stored.name.to_owned(), stored.bytes.to_vec()));
                }
                _ => {}
            }
        }
        fitting == stored_fields::<S>().count()
            && fitting + self.foreign.len() == image.fields.len()
    }

    pub fn write<S: Durable>(&mut self, state: &S) -> Result<Vec<u8>, (&'static str, CodecError)> {
        if std::mem::take(&mut self.may_be_given) {
            self.find_given(state);
        }
        let mut bytes = Vec::new();
        bytes.put_map_len(stored_fields::<S>().count() + self.foreign.len());
        for index in stored_fields::<S>() {
            let field = &self.fields[index];
            put_name(&mut bytes, S::NAMES[index].current, field.is_written);
            field
                .write(state, index, &mut bytes)
                .map_err(|error| (S::FIELDS[index].name, error))?;
        }
        for (name, value) in &self.foreign {
            put_name(&mut bytes, name, false);
            bytes.extend_from_slice(value);
        }
        Ok(bytes)
    }

    /// In a state that was given whole, what is not the default counts as written.
    fn find_given<S: Durable>(&mut self, state: &S) {
        let default = S::default();
        for index in stored_fields::<S>() {
            let [given, default] = [state, &default].map(|state| {
                let mut bytes = Vec::new();
                codec::write(&FieldOf(state, index), &mut bytes).map(|()| bytes)
            });
            self.fields[index].is_written |= given != default;
        }
    }
}
