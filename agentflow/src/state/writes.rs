//! Which fields an update may write, as a type.
//!
//! A write set is a list of field markers. From the list follows a binary tree with a leaf per
//! field, which says without any inference whether the field's slot is an `Option` or closed.

use super::State;
use std::marker::PhantomData;

/// The fields that an update may write: [`All`], or [`Only`] some. Nothing else may implement this.
pub trait WriteSet: Send + Sync + 'static {
    /// A field's leaf. It is named here so that rustc need not walk to it in generic code, where it
    /// would do so for every field in every setter.
    #[doc(hidden)]
    type Leaf<F: Field>: Tree;
    #[doc(hidden)]
    const FIELDS: Fields;
}

/// The write set of a plain update: every field.
pub struct All;

/// The write set of an `Update![..]`: the fields in the list `L`.
// The tree is a parameter so that rustc builds it once, and not again for each field.
pub struct Only<L: List, T = <L as List>::Tree>(PhantomData<fn(L) -> T>);

/// Stands in a narrowed update for a field that its `Update![..]` does not list.
#[derive(Debug)]
pub struct NotWritable(());

/// A write set as a constant, for the check on write races.
#[derive(Clone, Copy)]
pub enum Fields {
    All,
    None,
    /// A field's index in `State::FIELDS`, and the rest.
    With(usize, &'static Fields),
}

impl WriteSet for All {
    type Leaf<F: Field> = Open;
    const FIELDS: Fields = Fields::All;
}

impl<L: List, T: Tree + 'static> WriteSet for Only<L, T> {
    type Leaf<F: Field> = T::At<F::Path>;
    const FIELDS: Fields = L::FIELDS;
}

/// Field markers, as `(First, (Second, ()))`.
pub trait List: 'static {
    type Tree: Tree;
    const FIELDS: Fields;
}

impl List for () {
    type Tree = Closed;
    const FIELDS: Fields = Fields::None;
}

impl<F: Field, Rest: List> List for (F, Rest) {
    type Tree = <F::Path as Path>::Opened<Rest::Tree>;
    const FIELDS: Fields = Fields::With(F::INDEX, &Rest::FIELDS);
}

/// An update of the state `S`, narrowed or not. Only `#[derive(State)]` implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an update of the state `{S}`",
    note = "a node returns `Result<{S}Update>` or `Result<Update![{S}: field, ..]>`"
)]
pub trait Writes<S: State> {
    #[doc(hidden)]
    const FIELDS: Fields;

    /// The same writes, as an update that may write any field.
    fn widen(self) -> S::Update;
}

/// The marker type of one field.
pub trait Field: 'static {
    type Path: Path;
    const INDEX: usize;
}

/// Finds a field's marker by a hash of its name, since `Update![..]` knows only the state's type.
#[diagnostic::on_unimplemented(
    message = "the state `{Self}` has no such field",
    label = "not a field of `{Self}`"
)]
pub trait HasField<const NAME: u64> {
    type Marker: Field;
}

pub trait Tree {
    type Left: Tree;
    type Right: Tree;
    /// The leaf at the end of `P`. The walk stops at a closed subtree, which most fields lie in.
    type At<P: Path>: Tree;
    type Slot<T>;

    fn close<T>(value: Option<T>) -> Self::Slot<T>;
    fn open<T>(slot: Self::Slot<T>) -> Option<T>;
    fn peek<T>(slot: &Self::Slot<T>) -> Option<&T>;
}

pub struct Open;
pub struct Split<L, R>(PhantomData<(L, R)>);
pub struct Closed;

impl Tree for Open {
    type Left = Self;
    type Right = Self;
    type At<P: Path> = Self;
    type Slot<T> = Option<T>;

    #[inline]
    fn close<T>(value: Option<T>) -> Option<T> {
        value
    }

    #[inline]
    fn open<T>(slot: Option<T>) -> Option<T> {
        slot
    }

    #[inline]
    fn peek<T>(slot: &Option<T>) -> Option<&T> {
        slot.as_ref()
    }
}

macro_rules! closed_slot {
    () => {
        type Slot<T> = NotWritable;

        #[inline]
        fn close<T>(_: Option<T>) -> NotWritable {
            NotWritable(())
        }

        #[inline]
        fn open<T>(_: NotWritable) -> Option<T> {
            None
        }

        #[inline]
        fn peek<T>(_: &NotWritable) -> Option<&T> {
            None
        }
    };
}

impl Tree for Closed {
    type Left = Self;
    type Right = Self;
    type At<P: Path> = Self;
    closed_slot!();
}

impl<L: Tree, R: Tree> Tree for Split<L, R> {
    type Left = L;
    type Right = R;
    type At<P: Path> = P::Pick<L, R>;
    closed_slot!();
}

/// The way from a tree's root to one field's leaf.
pub trait Path {
    type Pick<L: Tree, R: Tree>: Tree;
    type Opened<T: Tree>: Tree;
}

pub struct Here;
pub struct Left<P>(PhantomData<P>);
pub struct Right<P>(PhantomData<P>);

impl Path for Here {
    type Pick<L: Tree, R: Tree> = Closed;
    type Opened<T: Tree> = Open;
}

impl<P: Path> Path for Left<P> {
    type Pick<L: Tree, R: Tree> = L::At<P>;
    type Opened<T: Tree> = Split<P::Opened<T::Left>, T::Right>;
}

impl<P: Path> Path for Right<P> {
    type Pick<L: Tree, R: Tree> = R::At<P>;
    type Opened<T: Tree> = Split<T::Left, P::Opened<T::Right>>;
}

/// The leaf of field `F` in write set `W`.
pub type Leaf<W, F> = <W as WriteSet>::Leaf<F>;

/// `Option<T>` if `W` holds the field `F`, and `NotWritable` if not.
pub type Slot<W, F, T> = <Leaf<W, F> as Tree>::Slot<T>;

#[diagnostic::on_unimplemented(
    message = "this update may not write `{F}`",
    label = "`{F}` is not listed in its `Update![..]`",
    note = "add `{F}` to the list, or remove this write"
)]
pub trait Writable<F> {}

#[diagnostic::do_not_recommend]
impl<F> Writable<F> for Open {}

/// What `Update![..]` names. It is no part of `State`, whose impl waits for a check of the fields,
/// so that a field may hold a narrowed update of its own state.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a state",
    label = "expected a struct that derives `State`",
    note = "add `#[derive(State)]` to it"
)]
pub trait Narrow {
    type Wide;
    /// The update that may write only the fields in `W`.
    type Narrowed<W: WriteSet>;
}
