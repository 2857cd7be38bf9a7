//! JSON whose type only a graph knows, and errors that say where in it a mistake is.

use super::refusal::{Refusal, Reply};
use crate::{Payload, codec::Owned};
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_path_to_error::Track;

pub type Raw = Box<RawValue>;

pub fn write(value: &impl Serialize) -> Reply<Raw> {
    serde_json::value::to_raw_value(value).map_err(|why| {
        let message = format_args!("a value cannot be written as JSON: {why}");
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "Unserializable", message)
    })
}

/// A payload that JSON cannot hold, such as a map whose keys are tuples, is given as text, so that
/// it does not fail the list or the run that it is part of.
pub fn show(payload: &Payload) -> Raw {
    write(payload).or_else(|_| write(&format!("{payload:?}"))).expect("text is JSON")
}

pub fn empty_object() -> Raw {
    RawValue::from_string("{}".to_owned()).expect("this is JSON")
}

/// Reads `json`, which the client knows as `what`.
pub fn read<T: Owned>(what: &str, json: &[u8]) -> Reply<T> {
    let (mut reader, mut track) = (serde_json::Deserializer::from_slice(json), Track::new());
    let value = T::owned(serde_path_to_error::Deserializer::new(&mut reader, &mut track));
    value.and_then(|value| reader.end().map(|()| value)).map_err(|why| {
        let path = track.path();
        match path.iter().next() {
            Some(_) => Refusal::invalid(format_args!("{what}, at `{path}`: {why}")),
            None => Refusal::invalid(format_args!("{what}: {why}")),
        }
    })
}

/// A JSON object with one more field.
pub fn with_field(object: &RawValue, name: &'static str, value: &impl Serialize) -> Reply<Raw> {
    let fields = object.get().strip_suffix('}').unwrap_or("{");
    let comma = if fields == "{" { "" } else { "," };
    let json = format!("{fields}{comma}\"{name}\":{}}}", write(value)?);
    Ok(RawValue::from_string(json).expect("both parts are JSON"))
}
