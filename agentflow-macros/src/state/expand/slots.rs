//! The fields of the update: one for each of the state's, and more for replacing and removing.

use crate::state::model::{Field, ReducerKind, State};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Ident, Type, parse_quote};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Write,
    Replace,
    Remove,
    /// The writes after the first, which a user's function cannot fold ahead of the step.
    Queue,
    /// That the writes of a sum overflowed as they were added up.
    Overflow,
}

impl Role {
    /// Whether only the setters of other slots fill it.
    pub fn is_hidden(self) -> bool {
        matches!(self, Self::Queue | Self::Overflow)
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Write => "",
            Self::Replace => "replace_",
            Self::Remove => "remove_",
            Self::Queue => "more_",
            Self::Overflow => "overflow_",
        }
    }
}

pub struct Slot<'a> {
    pub field: &'a Field,
    pub role: Role,
    pub ident: Ident,
    pub ty: Type,
    /// Whether it holds a value of the field's own type, to which serde's attributes apply.
    pub like_field: bool,
    /// What makes its name differ from that of a field which already has it.
    suffix: String,
}

pub fn of<'a>(state: &'a State, lib: &TokenStream) -> Vec<Slot<'a>> {
    let mut slots = Vec::new();
    for field in &state.fields {
        let mut add = |role: Role, own_type: Option<Type>| {
            let name = format!("{}{}", role.prefix(), field.name());
            let mut suffix = String::new();
            let ident = if role == Role::Write {
                field.ident.clone()
            } else {
                while state.fields.iter().any(|other| other.name() == format!("{name}{suffix}")) {
                    suffix.push('_');
                }
                format_ident!("{name}{suffix}", span = field.ident.span())
            };
            let like_field = own_type.is_none();
            let ty = own_type.unwrap_or_else(|| field.ty.clone());
            slots.push(Slot { field, role, ident, ty, like_field, suffix });
        };
        let kind = field.reducer.as_ref().map(|reducer| &reducer.kind);
        match kind {
            Some(ReducerKind::With { update, .. }) => add(Role::Write, update.as_deref().cloned()),
            _ => add(Role::Write, None),
        }
        if kind.is_some() {
            add(Role::Replace, None);
        }
        if let Some(ReducerKind::Upsert { key_ty, .. }) = kind {
            let key = key_ty
                .as_ref()
                .map_or(quote!(#lib::state::Key<'static>), |ty| ty.to_token_stream());
            add(Role::Remove, Some(parse_quote!(::std::vec::Vec<#key>)));
        }
        match field.reducer.as_ref().map(|reducer| &reducer.innermost().kind) {
            Some(ReducerKind::With { update, .. }) => {
                let write =
                    update.as_deref().filter(|_| !matches!(kind, Some(ReducerKind::Merge(_))));
                let write = write.unwrap_or(&field.ty);
                add(Role::Queue, Some(parse_quote!(::std::vec::Vec<#write>)));
            }
            Some(ReducerKind::Sum) => add(Role::Overflow, Some(parse_quote!(()))),
            _ => {}
        }
    }
    slots
}

impl Slot<'_> {
    /// Its name in a serialized update, given a stored name of its field.
    pub fn stored_name(&self, field_name: &str) -> String {
        format!("{}{field_name}{}", self.role.prefix(), self.suffix)
    }
}
