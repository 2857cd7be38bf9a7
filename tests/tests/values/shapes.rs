//! Values of random shape, in which serde's attributes nest within each other.

use crate::*;
use fastrand::Rng;
use serde_json::{Value, json};

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)*};
}

types! {
    pub enum Shape {
        Unit,
        Numbers(u8, i64, u64, char),
        Floats(Float, f32),
        Text(String),
        Options(Option<Option<Option<u8>>>, Option<()>, Option<Marker>, Option<Wrapper>),
        Json(Option<Value>),
        Set(HashSet<u16>),
        List(Vec<Option<Shape>>),
        Map(HashMap<String, Shape>),
        Keys(BTreeMap<(i8, Option<Option<bool>>), Shape>),
        Sparse(Box<Sparse>),
        Flat(Box<Flat>),
        Internal(Box<Internal>),
        Adjacent(Box<Adjacent>),
        Untagged(Box<Untagged>),
        Struct { #[serde(rename = "l")] left: Box<Shape>, right: Option<Option<Box<Shape>>> },
        // Serde cannot buffer these, so they come back only outside `flatten` and tagged enums.
        Wide(u128, i128),
        // The rest may lose something anywhere.
        Forgetful(Forgetful),
        Shadowed(Shadowed),
        Twins(Twins),
    }

    pub struct Marker;

    pub struct Wrapper(Option<bool>);

    #[serde(rename_all = "camelCase")]
    pub struct Sparse {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        maybe_one: Option<Option<Shape>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty", alias = "lots")]
        many: Vec<Shape>,
        #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "some")]
        patch: Option<Option<u8>>,
    }

    pub struct Flat {
        id: Option<Option<u8>>,
        #[serde(flatten)]
        sparse: Sparse,
        #[serde(flatten)]
        rest: BTreeMap<String, Shape>,
    }

    #[serde(tag = "kind")]
    pub enum Internal {
        Bare,
        Fields { inner: Shape, marker: Marker },
        Wrapped(Sparse),
    }

    #[serde(tag = "t", content = "c")]
    pub enum Adjacent {
        Bare,
        One(Option<Option<Shape>>),
        Two(Shape, u8),
    }

    #[serde(untagged)]
    pub enum Untagged {
        Number(i64),
        Text(String),
        Known { marker: Marker, inner: Shape },
        Many(Vec<Shape>),
        Nothing,
    }

    pub struct Forgetful {
        #[serde(skip_deserializing)]
        unread: u8,
        #[serde(default = "three", skip_serializing_if = "is_zero")]
        count: u8,
    }

    #[serde(untagged)]
    pub enum Shadowed {
        Small(u8),
        Large(u32),
        Loose { id: Option<u8> },
        Exact { id: Option<u8>, name: String },
    }

    /// Only `==` tells what these lose.
    #[serde(untagged)]
    pub enum Twins {
        First(String),
        Second(String),
        Unwritten { #[serde(default, skip_serializing)] secret: u8 },
    }
}

fn three() -> u8 {
    3
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Float(f64);

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

/// Which shapes may be made.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Risk {
    #[default]
    Sound,
    Lossy,
    Twins,
}

pub struct Maker {
    pub rng: Rng,
    pub risk: Risk,
}

impl Maker {
    fn maybe<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u8(..3) > 0).then(|| make(self))
    }

    fn few<T, C: FromIterator<T>>(&mut self, mut make: impl FnMut(&mut Self) -> T) -> C {
        (0..self.rng.u8(..3)).map(|_| make(self)).collect()
    }

    fn text(&mut self) -> String {
        self.few(|it| it.rng.char(..))
    }

    fn byte(&mut self) -> u8 {
        self.rng.u8(..4)
    }

    fn leaf(&mut self) -> Shape {
        let kinds = match self.risk {
            _ if self.rng.u8(..6) > 0 => 7,
            Risk::Sound => 7,
            Risk::Lossy => 10,
            Risk::Twins => 13,
        };
        let shift = self.rng.u32(..64);
        match self.rng.u8(..kinds) {
            0 => Shape::Unit,
            1 => {
                let (signed, unsigned) = (self.rng.i64(..) >> shift, self.rng.u64(..) >> shift);
                Shape::Numbers(self.rng.u8(..), signed, unsigned, self.rng.char(..))
            }
            2 => {
                let floats = [f64::NAN, -0.0, f64::INFINITY, f64::from_bits(self.rng.u64(..))];
                Shape::Floats(Float(floats[usize::from(self.byte())]), self.rng.f32())
            }
            3 => Shape::Text(self.text()),
            4 => Shape::Options(
                self.maybe(|it| it.maybe(|it| it.maybe(Self::byte))),
                self.maybe(|_| ()),
                self.maybe(|_| Marker),
                self.maybe(|it| Wrapper(it.maybe(|_| true))),
            ),
            5 => Shape::Json(
                self.maybe(|it| json!(it.maybe(|it| json!({ "a": [null, it.text()] })))),
            ),
            6 => Shape::Set((0..shift % 9).map(|_| self.rng.u16(..)).collect()),
            7 => Shape::Wide(self.rng.u128(..) >> (2 * shift), self.rng.i128(..) >> (2 * shift)),
            8 => Shape::Forgetful(Forgetful { unread: self.byte() / 2, count: self.byte() }),
            9 => Shape::Shadowed(match self.byte() {
                0 => Shadowed::Small(1),
                1 => Shadowed::Large(self.rng.u32(..500)),
                2 => Shadowed::Loose { id: self.maybe(Self::byte) },
                _ => Shadowed::Exact { id: None, name: self.text() },
            }),
            10 => Shape::Twins(Twins::First(self.text())),
            11 => Shape::Twins(Twins::Second(self.text())),
            _ => Shape::Twins(Twins::Unwritten { secret: self.byte() }),
        }
    }

    fn sparse(&mut self, depth: u8) -> Sparse {
        Sparse {
            maybe_one: self.maybe(|it| it.maybe(|it| it.shape(depth))),
            many: self.few(|it| it.shape(depth)),
            patch: self.maybe(|it| it.maybe(Self::byte)),
        }
    }

    pub fn shape(&mut self, depth: u8) -> Shape {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf() };
        let inner = |it: &mut Self| it.shape(depth);
        let entry = |it: &mut Self| (format!("#{}", it.text()), inner(it));
        match self.rng.u8(..11) {
            0 => Shape::List(self.few(|it| it.maybe(inner))),
            1 => Shape::Map(self.few(entry)),
            2 => Shape::Keys(
                self.few(|it| ((it.rng.i8(..), it.maybe(|it| it.maybe(|_| true))), inner(it))),
            ),
            3 => Shape::Sparse(Box::new(self.sparse(depth))),
            4 => Shape::Flat(Box::new(Flat {
                id: self.maybe(|it| it.maybe(Self::byte)),
                sparse: self.sparse(depth),
                rest: self.few(entry),
            })),
            5 => Shape::Internal(Box::new(match self.byte() {
                0 => Internal::Bare,
                1 => Internal::Wrapped(self.sparse(depth)),
                _ => Internal::Fields { inner: inner(self), marker: Marker },
            })),
            6 => Shape::Adjacent(Box::new(match self.byte() {
                0 => Adjacent::Bare,
                1 => Adjacent::Two(inner(self), 2),
                _ => Adjacent::One(self.maybe(|it| it.maybe(inner))),
            })),
            7 => Shape::Untagged(Box::new(match self.rng.u8(..5) {
                0 => Untagged::Number(self.rng.i64(..)),
                1 => Untagged::Text(self.text()),
                2 => Untagged::Known { marker: Marker, inner: inner(self) },
                3 => Untagged::Many(self.few(inner)),
                _ => Untagged::Nothing,
            })),
            8 => Shape::Struct {
                left: Box::new(inner(self)),
                right: self.maybe(|it| it.maybe(|it| Box::new(inner(it)))),
            },
            _ => self.leaf(),
        }
    }
}
