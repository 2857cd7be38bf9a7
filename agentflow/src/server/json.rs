//! JSON whose type only a graph knows, and errors that say where in it a mistake is.

use super::refusal::{Refusal, Reply};
use crate::{
    Error, ErrorKind, Payload, Stored,
    host::{Format, HostedGraph},
};
use serde::{Deserialize, Deserializer, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use serde_path_to_error::Track;
use std::fmt;

pub type Raw = Box<RawValue>;

/// A served graph.
pub type Graph = dyn HostedGraph<Json>;

/// States and updates as JSON.
pub enum Json {}

impl Format for Json {
    type Value = Raw;

    fn write<T: Serialize + ?Sized>(value: &T) -> Result<Raw, Error> {
        let written = serde_json::value::to_raw_value(value);
        written.map_err(|why| Error::new(ErrorKind::Unstorable, Unwritable(why)))
    }

    fn read<T: Stored>(value: &Raw) -> Result<T, Error> {
        let update = parse::<Update<T>>(value.get().as_bytes());
        update.map(|it| it.0).map_err(|why| Error::new(ErrorKind::InvalidInput, why))
    }
}

struct Update<T>(T);

impl<'de, T: Stored> Deserialize<'de> for Update<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        T::owned(from).map(Self)
    }
}

/// Why a value is no JSON. That is no fault of the request.
#[derive(Debug)]
pub struct Unwritable(serde_json::Error);

impl fmt::Display for Unwritable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a value cannot be written as JSON: {}", self.0)
    }
}

impl std::error::Error for Unwritable {}

/// Where and why some JSON does not fit its type.
#[derive(Debug)]
pub struct Misfit {
    path: Option<String>,
    why: serde_json::Error,
}

impl Misfit {
    /// The client knows the JSON as `what`.
    pub fn refusal(&self, what: &str) -> Refusal {
        let comma = if self.path.is_some() { ',' } else { ':' };
        Refusal::invalid(format_args!("{what}{comma} {self}"))
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.iter().try_for_each(|path| write!(f, "at `{path}`: "))?;
        self.why.fmt(f)
    }
}

impl std::error::Error for Misfit {}

pub fn write(value: &impl Serialize) -> Reply<Raw> {
    Ok(Json::write(value)?)
}

pub fn payload(value: &Value) -> Reply<Payload> {
    Payload::new(value).map_err(Refusal::invalid)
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
pub fn read<T: DeserializeOwned>(what: &str, json: &[u8]) -> Reply<T> {
    parse(json).map_err(|misfit| misfit.refusal(what))
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Misfit> {
    let (mut reader, mut track) = (serde_json::Deserializer::from_slice(json), Track::new());
    let value = T::deserialize(serde_path_to_error::Deserializer::new(&mut reader, &mut track));
    value.and_then(|value| reader.end().map(|()| value)).map_err(|why| {
        let path = track.path();
        Misfit { path: path.iter().next().map(|_| path.to_string()), why }
    })
}

/// A JSON object with one more field.
pub fn with_field(object: &RawValue, name: &'static str, value: &impl Serialize) -> Reply<Raw> {
    let fields = object.get().strip_suffix('}').unwrap_or("{");
    let comma = if fields == "{" { "" } else { "," };
    let json = format!("{fields}{comma}\"{name}\":{}}}", write(value)?);
    Ok(RawValue::from_string(json).expect("both parts are JSON"))
}
