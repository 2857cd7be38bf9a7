//! Hands a visitor the parts of a list, a map or an enum.

use super::{CodecError, Reader, parts::may_pass_over, token::field_name};
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, Error as _, Unexpected, Visitor},
};

type Result<T> = std::result::Result<T, CodecError>;

pub(super) struct Items<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub left: usize,
}

impl<'a> de::SeqAccess<'a> for Items<'_, 'a> {
    type Error = CodecError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        seed.deserialize(&mut *self.reader).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        // A damaged length must not size an allocation.
        Some(self.left.min(self.reader.rest.len() + self.reader.pending.len()))
    }
}

pub(super) struct Entries<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub left: usize,
    /// The names that a struct knows.
    pub fields: Option<&'static [&'static str]>,
    /// The bytes from the last key on.
    pub key: &'a [u8],
}

impl<'a> Entries<'_, 'a> {
    #[cold]
    fn note_ignored(&mut self, value: &'a [u8]) {
        let reading = &mut self.reader.reading;
        let Some(fields) = self.fields else { return reading.unseen = true };
        let is_declared = field_name(&mut { self.key }).is_ok_and(|it| fields.contains(&it.0));
        reading.defaulted = true;
        if !is_declared && !may_pass_over(self.key, value) {
            reading.passed_over.get_or_insert(value);
        }
    }
}

impl<'a> de::MapAccess<'a> for Entries<'_, 'a> {
    type Error = CodecError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        (self.left, self.key, self.reader.key_at) =
            (left, self.reader.rest, self.reader.rest.len());
        seed.deserialize(&mut *self.reader).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        let start = self.reader.rest;
        let value = seed.deserialize(&mut *self.reader)?;
        if self.reader.ignored_at == start.len() {
            self.note_ignored(start);
        }
        Ok(value)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.left.min(self.reader.rest.len()))
    }
}

/// A variant's name, alone or as the key of its value.
pub(super) struct Variant<'r, 'a> {
    pub reader: &'r mut Reader<'a>,
    pub has_value: bool,
}

impl<'r, 'a> Variant<'r, 'a> {
    fn value(self, wanted: &str) -> Result<&'r mut Reader<'a>> {
        let bare = || CodecError::invalid_type(Unexpected::UnitVariant, &wanted);
        self.has_value.then_some(self.reader).ok_or_else(bare)
    }
}

impl<'a> de::EnumAccess<'a> for Variant<'_, 'a> {
    type Error = CodecError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(&mut *self.reader)?, self))
    }
}

impl<'a> de::VariantAccess<'a> for Variant<'_, 'a> {
    type Error = CodecError;

    fn unit_variant(self) -> Result<()> {
        if self.has_value { <()>::deserialize(self.reader) } else { Ok(()) }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self.value("newtype variant")?)
    }

    fn tuple_variant<V: Visitor<'a>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.value("tuple variant")?.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'a>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.value("struct variant")?.deserialize_struct("", fields, visitor)
    }
}
