//! Writes a value. `rmp_serde` would write `Some(None)` as `None`, and recurse without a limit.

use super::{
    CodecError, MAX_DEPTH, MAX_RECURSION,
    omitted::OMITTED,
    scan::Frame,
    token::{ext, put_ext},
};
use rmp::encode;
use serde::{Serialize, Serializer, ser};
use std::ops::Range;

type Done = Result<(), CodecError>;

const NIL: u8 = 0xc0;
const FIX_EXT_1: u8 = 0xd4;

/// A struct's name, and where in the output the name of one of its fields is.
type Site = (&'static str, Range<usize>);

/// Sites past this many count as one, which bounds the tries at writing a value.
const SITES: usize = 32;

/// The fields that hold a `Some` around a nil.
///
/// A `deserialize_with` may itself take a bare nil for `Some(None)`, and then must be given one.
#[derive(Default)]
pub(super) struct Somes {
    sites: Vec<(&'static str, Vec<u8>)>,
    /// For each site, whether it gets a bare nil.
    pub bare: Vec<bool>,
}

impl Somes {
    fn is_bare(&mut self, name: &'static str, key: &[u8]) -> bool {
        let known = self.sites.iter().position(|known| known.0 == name && known.1 == key);
        let known = known.or((self.sites.len() == SITES).then_some(SITES - 1));
        if known.is_none() {
            self.sites.push((name, key.to_vec()));
            self.bare.push(false);
        }
        known.is_some_and(|index| self.bare[index])
    }
}

/// The serializer of stored values.
pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    depth: usize,
    recursion: usize,
    site: Site,
    pub(super) somes: Somes,
    /// Sums up the Rust types that were written, which the bytes do not tell apart.
    pub(super) kinds: u64,
    /// A hash map or set was written, whose copy may have another order.
    pub(super) is_hashed: bool,
}

impl<'a> Writer<'a> {
    /// For a value that will sit `depth` levels down.
    pub(super) fn new(out: &'a mut Vec<u8>, depth: usize) -> Self {
        Self {
            out,
            depth,
            recursion: 0,
            site: ("", 0..0),
            somes: Somes::default(),
            kinds: 0,
            is_hashed: false,
        }
    }

    #[inline]
    fn kind(&mut self, name: &str) {
        let mix = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = name.bytes().fold(1, mix);
        self.kinds = self.kinds.wrapping_add(hash ^ hash >> 32);
    }

    fn collection<C>(&mut self) {
        self.is_hashed |= std::any::type_name::<C>().starts_with("&std::collections::hash");
    }

    fn wrapped<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        if self.recursion == MAX_RECURSION {
            return Err(CodecError::too_deep());
        }
        self.recursion += 1;
        value.serialize(&mut *self)?;
        self.recursion -= 1;
        Ok(())
    }

    fn descend(&mut self) -> Done {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(CodecError::too_deep()) } else { Ok(()) }
    }

    fn open(
        &mut self,
        name: &'static str,
        header: fn(&mut Vec<u8>, usize),
        len: usize,
    ) -> Result<Parts<'_, 'a>, CodecError> {
        let (start, depth) = (self.out.len(), self.depth);
        self.kind(name);
        self.descend()?;
        header(self.out, len);
        let (header_at, site) = (start..self.out.len(), self.site.clone());
        Ok(Parts { writer: self, name, header, header_at, declared: len, len: 0, depth, site })
    }

    fn open_variant(
        &mut self,
        variant: &'static str,
        header: fn(&mut Vec<u8>, usize),
        len: usize,
    ) -> Result<Parts<'_, 'a>, CodecError> {
        let depth = self.depth;
        self.variant(variant)?;
        Ok(Parts { depth, ..self.open(variant, header, len)? })
    }

    fn variant(&mut self, variant: &str) -> Done {
        self.out.put_map_len(1);
        self.out.put_text(variant);
        self.descend()
    }
}

/// The parts of a list, map or struct.
pub struct Parts<'w, 'a> {
    writer: &'w mut Writer<'a>,
    name: &'static str,
    header: fn(&mut Vec<u8>, usize),
    header_at: Range<usize>,
    declared: usize,
    len: usize,
    /// What the writer goes back to after the last part.
    depth: usize,
    site: Site,
}

impl Parts<'_, '_> {
    fn key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        let start = self.writer.out.len();
        key.serialize(&mut *self.writer)?;
        // A struct with `flatten` is a map of unknown length.
        if self.declared == 0 {
            self.writer.site = (self.name, start..self.writer.out.len());
        }
        Ok(())
    }

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        self.len += 1;
        value.serialize(&mut *self.writer)
    }

    fn field<T: Serialize + ?Sized>(&mut self, key: &'static str, value: &T) -> Done {
        let start = self.writer.out.len();
        self.writer.out.put_text(key);
        self.writer.site = (self.name, start..self.writer.out.len());
        self.item(value)
    }

    fn close(self) -> Done {
        if self.len != self.declared {
            let mut header = Vec::new();
            (self.header)(&mut header, self.len);
            self.writer.out.splice(self.header_at, header);
        }
        (self.writer.depth, self.writer.site) = (self.depth, self.site);
        Ok(())
    }
}

macro_rules! scalars {
    ($($method:ident($ty:ty) => $write:path;)*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> Done {
            self.kind(stringify!($ty));
            _ = $write(self.out, value.into());
            Ok(())
        }
    )*};
}

fn write_u128(out: &mut Vec<u8>, number: u128) {
    match u64::try_from(number) {
        Ok(small) => _ = encode::write_uint(out, small),
        Err(_) => put_ext(out, ext::U128, &number.to_be_bytes()),
    }
}

fn write_i128(out: &mut Vec<u8>, number: i128) {
    match (u128::try_from(number), i64::try_from(number)) {
        (Ok(natural), _) => write_u128(out, natural),
        (_, Ok(small)) => _ = encode::write_sint(out, small),
        _ => put_ext(out, ext::I128, &number.to_be_bytes()),
    }
}

fn write_char(out: &mut Vec<u8>, letter: char) {
    out.put_text(letter.encode_utf8(&mut [0; 4]));
}

type Opened<'w, 'a> = Result<Parts<'w, 'a>, CodecError>;

impl<'w, 'a> Serializer for &'w mut Writer<'a> {
    type Ok = ();
    type Error = CodecError;
    type SerializeSeq = Parts<'w, 'a>;
    type SerializeTuple = Parts<'w, 'a>;
    type SerializeTupleStruct = Parts<'w, 'a>;
    type SerializeTupleVariant = Parts<'w, 'a>;
    type SerializeMap = Parts<'w, 'a>;
    type SerializeStruct = Parts<'w, 'a>;
    type SerializeStructVariant = Parts<'w, 'a>;

    scalars! {
        serialize_bool(bool) => encode::write_bool;
        serialize_i8(i8) => encode::write_sint;
        serialize_i16(i16) => encode::write_sint;
        serialize_i32(i32) => encode::write_sint;
        serialize_i64(i64) => encode::write_sint;
        serialize_i128(i128) => write_i128;
        serialize_u8(u8) => encode::write_uint;
        serialize_u16(u16) => encode::write_uint;
        serialize_u32(u32) => encode::write_uint;
        serialize_u64(u64) => encode::write_uint;
        serialize_u128(u128) => write_u128;
        serialize_f32(f32) => encode::write_f32;
        serialize_f64(f64) => encode::write_f64;
        serialize_char(char) => write_char;
        serialize_str(&str) => encode::write_str;
        serialize_bytes(&[u8]) => encode::write_bin;
    }

    fn serialize_none(self) -> Done {
        self.serialize_unit_struct("None")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        let start = self.out.len();
        self.kind("Some");
        self.wrapped(value)?;
        let (before, written) = self.out.split_at_mut(start);
        match written {
            [NIL] if !self.somes.is_bare(self.site.0, &before[self.site.1.clone()]) => {
                self.out.pop();
                put_ext(self.out, ext::SOME, &[1]);
            }
            [FIX_EXT_1, kind, levels] if kind.cast_signed() == ext::SOME => {
                *levels = levels.checked_add(1).ok_or_else(CodecError::too_deep)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn serialize_unit(self) -> Done {
        self.serialize_unit_struct("()")
    }

    fn serialize_unit_struct(self, name: &'static str) -> Done {
        self.kind(name);
        match name {
            OMITTED => put_ext(self.out, ext::OMITTED, &[0]),
            _ => self.out.push(NIL),
        }
        Ok(())
    }

    fn serialize_unit_variant(self, name: &'static str, _: u32, variant: &'static str) -> Done {
        self.kind(name);
        self.out.put_text(variant);
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Done {
        self.kind(name);
        if name == rmp_serde::MSGPACK_EXT_STRUCT_NAME {
            let mut serializer = rmp_serde::Serializer::new(&mut *self.out);
            return serializer.serialize_newtype_struct(name, value).map_err(CodecError::new);
        }
        self.wrapped(value)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Done {
        self.kind(name);
        self.variant(variant)?;
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Done {
        self.collection::<I>();
        let mut items = items.into_iter();
        let mut parts = self.serialize_seq(Some(items.size_hint().0))?;
        items.try_for_each(|item| parts.item(&item))?;
        parts.close()
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Done {
        self.collection::<I>();
        let mut entries = entries.into_iter();
        let mut parts = self.serialize_map(Some(entries.size_hint().0))?;
        entries.try_for_each(|(key, value)| parts.key(&key).and_then(|()| parts.item(&value)))?;
        parts.close()
    }

    fn serialize_seq(self, len: Option<usize>) -> Opened<'w, 'a> {
        self.open("[]", Vec::put_list_len, len.unwrap_or(0))
    }

    fn serialize_tuple(self, len: usize) -> Opened<'w, 'a> {
        self.open("(,)", Vec::put_list_len, len)
    }

    fn serialize_tuple_struct(self, name: &'static str, len: usize) -> Opened<'w, 'a> {
        self.open(name, Vec::put_list_len, len)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Opened<'w, 'a> {
        self.open_variant(variant, Vec::put_list_len, len)
    }

    fn serialize_map(self, len: Option<usize>) -> Opened<'w, 'a> {
        self.open("{}", Vec::put_map_len, len.unwrap_or(0))
    }

    fn serialize_struct(self, name: &'static str, len: usize) -> Opened<'w, 'a> {
        self.open(name, Vec::put_map_len, len)
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        len: usize,
    ) -> Opened<'w, 'a> {
        self.open_variant(variant, Vec::put_map_len, len)
    }
}

macro_rules! parts {
    ($($kind:ident { $($method:ident($($name:ident)?) => $step:ident),* })*) => {$(
        impl ser::$kind for Parts<'_, '_> {
            type Ok = ();
            type Error = CodecError;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Done {
                self.$step($($name,)? value)
            })*

            fn end(self) -> Done {
                self.close()
            }
        }
    )*};
}

parts! {
    SerializeSeq { serialize_element() => item }
    SerializeTuple { serialize_element() => item }
    SerializeTupleStruct { serialize_field() => item }
    SerializeTupleVariant { serialize_field() => item }
    SerializeMap { serialize_key() => key, serialize_value() => item }
    SerializeStruct { serialize_field(name) => field }
    SerializeStructVariant { serialize_field(name) => field }
}
