//! The fingerprint of a value. The ids of stored questions follow from it, so it may never change.

use super::{CodecError, MAX_RECURSION};
use serde::{Serialize, Serializer, ser};
use siphasher::sip128::{Hasher128, SipHasher13};
use std::hash::Hasher;

type Done = Result<(), CodecError>;

/// A keyed hash that equal values share, whatever the order of their maps and hash sets.
pub(crate) fn fingerprint<T: Serialize + ?Sized>(value: &T, key: u128) -> Result<u128, CodecError> {
    let mut digest = SipHasher13::new_with_key(&key.to_le_bytes());
    value.serialize(Walk { digest: &mut digest, depth: 0 })?;
    Ok(digest.total())
}

trait Digest {
    fn add(&mut self, tag: u8, bytes: &[u8]);
    fn fresh(&self) -> Self;
    fn total(&self) -> u128;
}

impl Digest for SipHasher13 {
    fn add(&mut self, tag: u8, bytes: &[u8]) {
        self.write(&[tag]);
        self.write(&(bytes.len() as u64).to_le_bytes());
        self.write(bytes);
    }

    fn fresh(&self) -> Self {
        Self::new_with_key(&self.key())
    }

    fn total(&self) -> u128 {
        self.finish128().as_u128()
    }
}

struct Walk<'a> {
    digest: &'a mut SipHasher13,
    depth: usize,
}

/// The parts of a list, map or struct.
struct Parts<'a> {
    digest: &'a mut SipHasher13,
    depth: usize,
    ordered: bool,
    /// Unordered parts are hashed one by one and summed.
    part: SipHasher13,
    sum: u128,
}

impl<'a> Walk<'a> {
    fn leaf(self, tag: u8, bytes: &[u8]) -> Done {
        self.digest.add(tag, bytes);
        Ok(())
    }

    fn deeper(self) -> Result<Self, CodecError> {
        if self.depth == MAX_RECURSION {
            return Err(CodecError::too_deep());
        }
        Ok(Self { digest: self.digest, depth: self.depth + 1 })
    }

    fn variant(self, name: &str) -> Self {
        self.digest.add(b'v', name.as_bytes());
        self
    }

    fn parts(self, tag: u8, ordered: bool) -> Result<Parts<'a>, CodecError> {
        let Self { digest, depth } = self.deeper()?;
        digest.add(tag, &[]);
        Ok(Parts { part: digest.fresh(), digest, depth, ordered, sum: 0 })
    }
}

impl Parts<'_> {
    fn begin<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        let digest = if self.ordered { &mut *self.digest } else { &mut self.part };
        value.serialize(Walk { digest, depth: self.depth })
    }

    fn complete<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.begin(value)?;
        if !self.ordered {
            self.sum = self.sum.wrapping_add(self.part.total());
            self.part = self.part.fresh();
        }
        Ok(())
    }

    fn close(self) -> Done {
        self.digest.add(b'.', &self.sum.to_le_bytes());
        Ok(())
    }
}

macro_rules! numbers {
    ($($method:ident($from:ty as $to:ty, $tag:literal);)*) => {$(
        fn $method(self, number: $from) -> Done {
            self.leaf($tag, &<$to>::from(number).to_le_bytes())
        }
    )*};
}

impl<'a> Serializer for Walk<'a> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    numbers! {
        serialize_bool(bool as u8, b'?');
        serialize_i8(i8 as i128, b'i');
        serialize_i16(i16 as i128, b'i');
        serialize_i32(i32 as i128, b'i');
        serialize_i64(i64 as i128, b'i');
        serialize_i128(i128 as i128, b'i');
        serialize_u8(u8 as i128, b'i');
        serialize_u16(u16 as i128, b'i');
        serialize_u32(u32 as i128, b'i');
        serialize_u64(u64 as i128, b'i');
        serialize_u128(u128 as u128, b'u');
        serialize_f32(f32 as f64, b'f');
        serialize_f64(f64 as f64, b'f');
        serialize_char(char as u32, b'c');
    }

    fn serialize_str(self, text: &str) -> Done {
        self.leaf(b's', text.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.leaf(b'b', bytes)
    }

    fn serialize_none(self) -> Done {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        self.digest.add(b'+', &[]);
        value.serialize(self.deeper()?)
    }

    fn serialize_unit(self) -> Done {
        self.leaf(b'0', &[])
    }

    fn serialize_unit_struct(self, _: &str) -> Done {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Done {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Done {
        value.serialize(self.deeper()?)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Done {
        value.serialize(self.variant(variant).deeper()?)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        // Serde has no sets, so the collection's type is all that tells one from a list, whose
        // order must count. A set that this misses is asked about again, which is the safe side.
        let collection = std::any::type_name::<I>().split('<').next().unwrap_or_default();
        let mut parts = self.parts(b'[', !collection.ends_with("HashSet"))?;
        items.into_iter().try_for_each(|item| parts.complete(&item))?;
        parts.close()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'a>, CodecError> {
        self.parts(b'[', true)
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>, CodecError> {
        self.parts(b'[', true)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Parts<'a>, CodecError> {
        self.parts(b'[', true)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Parts<'a>, CodecError> {
        self.variant(variant).parts(b'[', true)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>, CodecError> {
        self.parts(b'{', false)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Parts<'a>, CodecError> {
        self.parts(b'{', false)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Parts<'a>, CodecError> {
        self.variant(variant).parts(b'{', false)
    }
}

macro_rules! parts {
    ($($kind:ident { $($method:ident($($name:ident)?) => $step:ident),* })*) => {$(
        impl ser::$kind for Parts<'_> {
            type Ok = ();
            type Error = CodecError;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &str,)? value: &T) -> Done {
                $(self.begin($name)?;)?
                self.$step(value)
            })*

            fn end(self) -> Done {
                self.close()
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() => complete }
    SerializeTuple { serialize_element() => complete }
    SerializeTupleStruct { serialize_field() => complete }
    SerializeTupleVariant { serialize_field() => complete }
    SerializeMap { serialize_key() => begin, serialize_value() => complete }
    SerializeStruct { serialize_field(name) => complete }
    SerializeStructVariant { serialize_field(name) => complete }
}
