use super::model::{Reducer, ReducerKind, State};
use crate::support::Errors;
use std::collections::HashMap;

pub fn check(state: &State, errors: &mut Errors) {
    no_lifetimes(state, errors);
    version_has_migration(state, errors);
    stored_names_are_distinct(state, errors);
    for reducer in state.fields.iter().filter_map(|field| field.reducer.as_ref()) {
        nested_reducer_fits(reducer, errors);
    }
}

// A run owns its state, and may move it to another task.
fn no_lifetimes(state: &State, errors: &mut Errors) {
    if let Some(lifetime) = state.generics.lifetimes().next() {
        errors.at(lifetime, "a state cannot borrow; use owned types such as `String` or `Arc`");
    }
}

// A new version without a way there would strand every stored thread.
fn version_has_migration(state: &State, errors: &mut Errors) {
    match (&state.version, &state.migrate) {
        (Some(version), migrate) => match version.base10_parse::<u32>() {
            Ok(0) | Err(_) => errors.at(version, "a version is a whole number, from 1 up"),
            Ok(1) if migrate.is_some() => {
                errors.at(version, "version 1 is the first, with nothing to migrate from; use 2");
            }
            Ok(2..) if migrate.is_none() => errors.at(
                version,
                "stored threads need a way to this version; add `migrate = function`, \
                 a `fn(Old) -> New`",
            ),
            Ok(_) => {}
        },
        (None, Some(migrate)) => {
            errors.at(migrate, "`migrate` needs the version that it leads to; add `version = 2`");
        }
        (None, None) => {}
    }
}

// Loading finds a field by its stored name alone.
fn stored_names_are_distinct(state: &State, errors: &mut Errors) {
    let mut owners = HashMap::new();
    for field in state.fields.iter().filter(|field| !field.serde.skip) {
        for name in field.serde.aliases.iter().chain([&field.serde.name]) {
            let owner = owners.entry(name).or_insert(field).name();
            if owner != field.name() {
                let message =
                    format!("`{owner}` and `{}` are both stored as `{name}`", field.name());
                errors.at(&field.ident, message + "; give each a name of its own");
            }
        }
    }
    for retired in &state.retired {
        if let Some(owner) = owners.get(&retired.name) {
            let message = format!(
                "`{}` is retired, but `{}` is stored under that name",
                retired.name,
                owner.name()
            );
            errors.at(&retired.tokens, message + "; remove one of the two");
        }
    }
}

// Inside `merge`, an update's value and the map's value are one type, and any task may write.
fn nested_reducer_fits(reducer: &Reducer, errors: &mut Errors) {
    let ReducerKind::Merge(inner) = &reducer.kind else { return };
    match &inner.kind {
        ReducerKind::Exclusive => errors.at(
            &inner.word,
            "`exclusive` guards a whole field, not a map's keys; use plain `merge`, where the later wins",
        ),
        ReducerKind::With { update: Some(update), .. } => errors.at(
            update,
            "inside `merge`, a new key takes the update's value as it is, so the update cannot \
             have a type of its own; remove `update = ..`",
        ),
        _ => nested_reducer_fits(inner, errors),
    }
}
