//! A state as the user wrote it.

use syn::{ExprPath, Generics, Ident, LitInt, Member, Type, Visibility, ext::IdentExt};

pub struct State {
    pub vis: Visibility,
    pub ident: Ident,
    pub generics: Generics,
    pub fields: Vec<Field>,
    pub retired: Vec<Retired>,
    pub version: Option<LitInt>,
    pub migrate: Option<ExprPath>,
}

pub struct Retired {
    pub name: String,
    pub tokens: proc_macro2::TokenStream,
}

pub struct Field {
    pub ident: Ident,
    /// With `Self` spelled out, as the update's fields repeat it.
    pub ty: Type,
    pub reducer: Option<Reducer>,
    pub per_run: bool,
    pub serde: Serde,
}

impl Field {
    pub fn name(&self) -> String {
        self.ident.unraw().to_string()
    }
}

pub struct Reducer {
    /// The word that names it.
    pub word: Ident,
    pub kind: ReducerKind,
}

pub enum ReducerKind {
    Exclusive,
    Last,
    Sum,
    Min { from_default: bool },
    Max { from_default: bool },
    With { function: ExprPath, update: Option<Box<Type>> },
    Append,
    Union,
    Merge(Box<Reducer>),
    Upsert { key: Member, key_ty: Option<Box<Type>> },
}

impl Reducer {
    /// The reducer of the values that are innermost in any `merge`.
    pub fn innermost(&self) -> &Self {
        match &self.kind {
            ReducerKind::Merge(inner) => inner.innermost(),
            _ => self,
        }
    }

    /// Whether it changes part of a collection, and reports which.
    pub fn changes_parts(&self) -> bool {
        use ReducerKind::*;
        matches!(self.kind, Append | Union | Merge(_) | Upsert { .. })
    }
}

/// What a field's `#[serde(..)]` attributes mean for storing it.
#[derive(Default)]
pub struct Serde {
    pub name: String,
    pub aliases: Vec<String>,
    pub skip: bool,
    pub default: Option<ExprPath>,
    pub skip_if: Option<ExprPath>,
    pub serialize_with: Option<ExprPath>,
    pub deserialize_with: Option<ExprPath>,
}

impl Serde {
    /// When to leave the field out, and what it is then. Only a `with` needs that: it may count on
    /// never seeing those values, while a type's own impls take any.
    pub fn omission(&self) -> Option<(&ExprPath, &ExprPath)> {
        self.skip_if.as_ref().zip(self.default.as_ref()).filter(|_| self.is_custom())
    }

    /// Whether the stored form may differ from the type's own, so that parts cannot be spliced.
    pub fn is_custom(&self) -> bool {
        self.skip || self.serialize_with.is_some() || self.deserialize_with.is_some()
    }
}
