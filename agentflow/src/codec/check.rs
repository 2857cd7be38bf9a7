//! Writes a value only if it comes back as it went in.

use super::{
    CodecError, Reader, Stored, Writer,
    parts::{Likeness, offset, path},
    writer::Somes,
};
use serde::Serialize;
use std::mem::discriminant;

/// What a type's `PartialEq` says of two values: that they differ, if it can tell.
pub type Differ<T> = fn(&T, &T) -> bool;

/// Picks a `Differ` where the type is known: the inherent method wins over the trait's.
pub struct Compare<'a, T>(pub &'a T, pub &'a T);

impl<T: PartialEq> Compare<'_, T> {
    /// A value with a NaN in it equals nothing, so `==` cannot tell.
    #[allow(clippy::eq_op, reason = "it finds a NaN")]
    pub fn differ(&self) -> bool {
        self.0 != self.1 && self.0 == self.0
    }
}

/// The [`Compare`] of a type without `PartialEq`.
pub trait Incomparable {
    /// Nothing is known.
    fn differ(&self) -> bool {
        false
    }
}

impl<T> Incomparable for Compare<'_, T> {}

/// Reads a value as its type and writes that again. Says whether it differs from the original.
pub(crate) type Reread<'r> =
    &'r dyn Fn(&mut Reader<'_>, &mut Writer<'_>) -> Result<bool, CodecError>;

pub(super) fn reread<T: Stored>(
    from: &mut Reader<'_>,
    to: &mut Writer<'_>,
) -> Result<T, CodecError> {
    let value = T::owned(from)?;
    value.serialize(to).map(|()| value)
}

/// Writes a value that will sit `depth` levels down.
pub(crate) fn write_checked<T: Stored>(
    value: &T,
    out: &mut Vec<u8>,
    depth: usize,
) -> Result<(), CodecError> {
    write_compared(value, out, depth, |_, _| false)
}

/// The same, where `PartialEq` may be at hand.
pub(crate) fn write_compared<T: Stored>(
    value: &T,
    out: &mut Vec<u8>,
    depth: usize,
    differ: Differ<T>,
) -> Result<(), CodecError> {
    write_checked_by(value, out, depth, &|from, to| {
        let back: T = reread(from, to)?;
        Ok(discriminant(value) != discriminant(&back) || differ(value, &back))
    })
}

pub(crate) fn write_checked_by<T: Serialize + ?Sized>(
    value: &T,
    out: &mut Vec<u8>,
    depth: usize,
    reread: Reread<'_>,
) -> Result<(), CodecError> {
    Trip { write: &|to| value.serialize(to), reread, depth }.make(out)
}

enum Fault {
    Unreadable(CodecError),
    Other(CodecError),
}

impl From<CodecError> for Fault {
    fn from(error: CodecError) -> Self {
        Self::Other(error)
    }
}

struct Trip<'r> {
    write: &'r dyn Fn(&mut Writer<'_>) -> Result<(), CodecError>,
    reread: Reread<'r>,
    depth: usize,
}

impl Trip<'_> {
    fn make(&self, out: &mut Vec<u8>) -> Result<(), CodecError> {
        let (start, mut somes) = (out.len(), Somes::default());
        let Err(Fault::Unreadable(error) | Fault::Other(error)) = self.attempt(out, &mut somes)
        else {
            return Ok(());
        };
        if somes.bare.is_empty() {
            return Err(error);
        }
        // From bare nils everywhere, each site gets its `Some`s back unless it cannot read them.
        // A site that takes any value reads them wrongly instead, so then each is flipped alone.
        somes.bare.fill(true);
        let sites = 0..somes.bare.len();
        for (site, keeps) in sites.clone().map(|it| (it, true)).chain(sites.map(|it| (it, false))) {
            out.truncate(start);
            somes.bare[site] ^= true;
            match self.attempt(out, &mut somes) {
                Ok(()) => return Ok(()),
                Err(Fault::Other(_)) if keeps => {}
                Err(_) => somes.bare[site] ^= true,
            }
        }
        out.truncate(start);
        self.attempt(out, &mut somes).map_err(|_| error)
    }

    /// Gives the sum of the kinds written.
    fn write(&self, out: &mut Vec<u8>, somes: &mut Somes) -> Result<u64, CodecError> {
        let mut writer = Writer::new(out, self.depth);
        std::mem::swap(&mut writer.somes, somes);
        let written = (self.write)(&mut writer);
        *somes = writer.somes;
        written.map(|()| writer.kinds)
    }

    fn attempt(&self, out: &mut Vec<u8>, somes: &mut Somes) -> Result<(), Fault> {
        let start = out.len();
        let kinds = self.write(out, somes)?;
        let bytes = &out[start..];
        let mut back = Vec::with_capacity(bytes.len());
        let (mut reader, mut writer) = (Reader::new(bytes), Writer::new(&mut back, self.depth));
        let differs = reader
            .whole(|reader| (self.reread)(reader, &mut writer))
            .map_err(|error| CodecError::new(format_args!("it could not be read back: {error}")))
            .map_err(Fault::Unreadable)?;
        let (same_kinds, is_hashed) = (writer.kinds == kinds, writer.is_hashed);

        if !Likeness::Values.holds(bytes, &back) {
            // Such as one that is encrypted.
            let mut again = Vec::new();
            self.write(&mut again, somes)?;
            let is_unsteady = !Likeness::Values.holds(bytes, &again);
            if !is_unsteady || !Likeness::Structure.holds(bytes, &back) {
                let part = Likeness::Values.difference(bytes, &back);
                return Err(changed(&path(bytes, offset(bytes, part))).into());
            }
        }
        // `==` also sees the fields that are skipped on purpose, so it decides only where the bytes
        // cannot: two variants may write the same, and a field that is left out writes nothing.
        let in_doubt =
            reader.reading.unseen || reader.reading.defaulted || (bytes != back && !is_hashed);
        if !same_kinds || (differs && in_doubt) { Err(changed("").into()) } else { Ok(()) }
    }
}

fn changed(path: &str) -> CodecError {
    let what = match path.trim_start_matches('.') {
        "" => "it".to_owned(),
        path => format!("its `{path}`"),
    };
    CodecError::new(format_args!(
        "{what} would be read back as another value; look for an untagged variant that an earlier \
         one matches, a field that is skipped, or a `with` that drops something"
    ))
}
