//! What a whole state must say beyond its values, so that older code can still open it.
//!
//! Every field is stored, since its default may be random or change with a deploy. One that
//! nothing has written is marked, and code that does not know it carries it along.

use super::{
    Durable,
    effects::write_field,
    fields::FieldOf,
    image::{Image, put_name, stored_fields},
};
use crate::codec::{self, CodecError, Defaults, scan::Frame};

#[derive(Default)]
pub(super) struct FieldLayout {
    pub is_written: bool,
    defaults: Defaults,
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
            let FieldLayout { is_written, defaults } = &self.fields[index];
            put_name(&mut bytes, S::NAMES[index].current, *is_written);
            let start = bytes.len();
            write_field(state, index, &mut bytes)
                .map_err(|error| (S::FIELDS[index].name, error))?;
            defaults.mark(&mut bytes, start);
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
