//! What a node's function and its `#[on_error]` must look like, with the error for each way not to.

use crate::{
    NodeError,
    state::{State, Writes, writes::Fields},
};
use std::{borrow::Borrow, marker::PhantomData};

pub type Widened<S> = Result<<S as State>::Update, NodeError>;

#[diagnostic::on_unimplemented(
    message = "this node's function is not an `async fn` of the state and a `Ctx`",
    label = "expected `async fn(state: &State, cx: &Ctx<Deps>)`",
    note = "if it takes an item between the two, declare the item's type in its rule: `node(Type) -> ..;`"
)]
pub trait PlainNode<Arguments> {
    type Checked;

    fn checked(self) -> Self::Checked;
}

#[diagnostic::do_not_recommend]
impl<F: FnOnce(S, C) -> R, S, C, R: Future> PlainNode<(S, C)> for F {
    type Checked = F;

    #[inline]
    fn checked(self) -> F {
        self
    }
}

/// With a second impl to choose from, rustc gives the trait's own message for a wrong function.
macro_rules! second_impl {
    ($node:ident) => {
        #[diagnostic::do_not_recommend]
        impl<F: Nothing> $node<()> for F {
            type Checked = F;

            fn checked(self) -> F {
                self
            }
        }
    };
}

second_impl!(PlainNode);
second_impl!(ItemNode);

/// No type implements this.
pub trait Nothing {}

/// Gives the function back, for rustc to check its arguments in its own words.
#[inline]
pub fn plain_node<F: PlainNode<A>, A>(function: F) -> F::Checked {
    function.checked()
}

#[diagnostic::on_unimplemented(
    message = "this node's function is not an `async fn` of the state, an item and a `Ctx`",
    label = "expected `async fn(state: &State, item: &Item, cx: &Ctx<Deps>)`",
    note = "its rule declares an item, so the function takes that as its second parameter"
)]
pub trait ItemNode<Arguments> {
    type Checked;

    fn checked(self) -> Self::Checked;
}

#[diagnostic::do_not_recommend]
impl<F: FnOnce(S, I, C) -> R, S, I, C, R: Future> ItemNode<(S, I, C)> for F {
    type Checked = F;

    #[inline]
    fn checked(self) -> F {
        self
    }
}

#[inline]
pub fn item_node<F: ItemNode<A>, A>(function: F) -> F::Checked {
    function.checked()
}

#[diagnostic::on_unimplemented(
    message = "this node does not return a `Result` with an update of `{S}`",
    label = "its function returns `{Self}`",
    note = "return `Result<{S}Update>`, or `Result<Update![{S}: field, ..]>` to write only some fields",
    note = "an error type other than `NodeError` must convert into it"
)]
pub trait NodeResult<S: State> {
    const FIELDS: Fields;

    fn widen(self) -> Widened<S>;
}

#[diagnostic::do_not_recommend]
impl<S: State, U: Writes<S>, E: Into<NodeError>> NodeResult<S> for Result<U, E> {
    const FIELDS: Fields = U::FIELDS;

    #[inline]
    fn widen(self) -> Widened<S> {
        self.map(U::widen).map_err(E::into)
    }
}

pub const fn node_writes<S: State, I: 'static, C: 'static, R: Future<Output: NodeResult<S>>>(
    _: &impl Fn(&'static S, &'static I, &'static C) -> R,
) -> Fields {
    R::Output::FIELDS
}

#[diagnostic::on_unimplemented(
    message = "this `#[on_error]` function does not return an update of `{S}`",
    label = "it returns `{Self}`",
    note = "it is a plain `fn` that returns `{S}Update`, `Update![{S}: field, ..]`, or a `Result` of one"
)]
pub trait Recovery<S: State, Kind> {
    type Update: Writes<S>;

    fn into_result(self) -> Result<Self::Update, NodeError>;
}

pub struct Certain;
pub struct Fallible;

#[diagnostic::do_not_recommend]
impl<S: State, U: Writes<S>> Recovery<S, Certain> for U {
    type Update = U;

    fn into_result(self) -> Result<U, NodeError> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<S: State, U: Writes<S>, E: Into<NodeError>> Recovery<S, Fallible> for Result<U, E> {
    type Update = U;

    fn into_result(self) -> Result<U, NodeError> {
        self.map_err(E::into)
    }
}

pub fn recovered<S: State, R: Recovery<S, K>, K>(_: &S, result: R) -> Result<R::Update, NodeError> {
    result.into_result()
}

pub const fn recovery_writes<S: State, I: 'static, R: NodeResult<S>>(
    _: &impl Fn(&'static S, &'static I, NodeError) -> R,
) -> Fields {
    R::FIELDS
}

#[diagnostic::on_unimplemented(
    message = "this function cannot serve as `#[on_error]`",
    label = "expected `fn(error: NodeError)` or `fn(state: &{S}, error: NodeError)`",
    note = "for a node that takes items, it may also be `fn(state: &{S}, item: &Item, error: NodeError)`"
)]
pub trait Handler<S, I, Arguments> {
    type Output;

    fn handle(self, state: &S, item: &I, error: NodeError) -> Self::Output;
}

pub struct ErrorAlone;
pub struct WithState;
pub struct WithItem<B: ?Sized>(PhantomData<B>);

#[diagnostic::do_not_recommend]
impl<S, I, R, F: FnOnce(NodeError) -> R> Handler<S, I, ErrorAlone> for F {
    type Output = R;

    fn handle(self, _: &S, _: &I, error: NodeError) -> R {
        self(error)
    }
}

#[diagnostic::do_not_recommend]
impl<S, I, R, F: FnOnce(&S, NodeError) -> R> Handler<S, I, WithState> for F {
    type Output = R;

    fn handle(self, state: &S, _: &I, error: NodeError) -> R {
        self(state, error)
    }
}

#[diagnostic::do_not_recommend]
impl<S, I, B, R, F> Handler<S, I, WithItem<B>> for F
where
    I: Borrow<B>,
    B: ?Sized,
    F: FnOnce(&S, &B, NodeError) -> R,
{
    type Output = R;

    fn handle(self, state: &S, item: &I, error: NodeError) -> R {
        self(state, item.borrow(), error)
    }
}

pub fn on_error<S, I, A, F: Handler<S, I, A>>(
    state: &S,
    item: &I,
    error: NodeError,
    f: F,
) -> F::Output {
    f.handle(state, item, error)
}

pub fn on_error_1<S, I, R>(_: &S, _: &I, error: NodeError, f: impl FnOnce(NodeError) -> R) -> R {
    f(error)
}

pub fn on_error_2<S, I, R>(
    state: &S,
    _: &I,
    error: NodeError,
    f: impl FnOnce(&S, NodeError) -> R,
) -> R {
    f(state, error)
}

pub fn on_error_3<S, I, R>(
    state: &S,
    item: &I,
    error: NodeError,
    f: impl FnOnce(&S, &I, NodeError) -> R,
) -> R {
    f(state, item, error)
}
