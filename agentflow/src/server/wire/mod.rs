//! What goes over the wire, in LangGraph's shapes.

pub mod incoming;
pub mod messages;
pub mod request;
pub mod run;
pub mod state;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::{Map, Value};
use std::time::{Duration, SystemTime};

/// The most bytes of JSON in the metadata of a thread or a run.
const METADATA_BYTES: usize = 16 << 10;

/// serde_json reads an object whose first key begins so as something else, or not at all.
const RESERVED_KEYS: &str = "$serde_json::private::";

/// The keys of a thread's metadata that name its graph. Clients find threads by either.
pub const GRAPH_KEYS: [&str; 2] = ["graph_id", "assistant_id"];

/// A time, written as RFC 3339 says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub SystemTime);

impl Timestamp {
    pub fn now() -> Self {
        Self(SystemTime::now())
    }

    /// Rounded down to what a summary keeps.
    pub fn in_millis(self) -> Self {
        let nanos =
            self.0.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().subsec_nanos();
        Self(self.0 - Duration::from_nanos((nanos % 1_000_000).into()))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        // A timer can be set for a year that the format has no digits for.
        let last = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
        to.collect_str(&humantime::format_rfc3339_micros(
            self.0.clamp(SystemTime::UNIX_EPOCH, last),
        ))
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        humantime::parse_rfc3339(&String::deserialize(from)?).map(Self).map_err(D::Error::custom)
    }
}

/// What a client attaches to a thread or a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Option<Map<String, Value>>")]
pub struct Metadata(Map<String, Value>);

impl TryFrom<Option<Map<String, Value>>> for Metadata {
    type Error = String;

    fn try_from(fields: Option<Map<String, Value>>) -> Result<Self, String> {
        let fields = fields.unwrap_or_default();
        if serde_json::to_vec(&fields).map_or(true, |json| json.len() > METADATA_BYTES) {
            return Err(format!("metadata may have at most {METADATA_BYTES} bytes"));
        }
        if fields.iter().any(has_reserved_key) {
            return Err(format!("no key in metadata may begin with `{RESERVED_KEYS}`"));
        }
        Ok(Self(fields))
    }
}

fn has_reserved_key((key, value): (&String, &Value)) -> bool {
    fn within(value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(within),
            Value::Object(fields) => fields.iter().any(has_reserved_key),
            _ => false,
        }
    }
    key.starts_with(RESERVED_KEYS) || within(value)
}

impl FromIterator<(String, Value)> for Metadata {
    fn from_iter<I: IntoIterator<Item = (String, Value)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl Metadata {
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter()
    }

    /// The entries whose keys `other` lacks.
    pub fn without(mut self, other: &Self) -> Self {
        self.0.retain(|key, _| !other.0.contains_key(key));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn merged(mut self, newer: Self) -> Result<Self, String> {
        self.0.extend(newer.0);
        Self::try_from(Some(self.0))
    }

    pub fn contains(&self, wanted: &Self) -> bool {
        wanted.0.iter().all(|(key, value)| self.0.get(key) == Some(value))
    }

    pub fn graph(&self) -> Option<&str> {
        self.0.get("graph_id")?.as_str()
    }

    pub fn with_graph(mut self, graph: &str) -> Self {
        self.0.extend(GRAPH_KEYS.map(|key| (key.to_owned(), graph.into())));
        self
    }
}

/// A field of the protocol that this server has nothing for. It may only be left out or empty.
#[derive(Default)]
pub struct Unsupported;

impl<'de> Deserialize<'de> for Unsupported {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let is_empty = match Value::deserialize(from)? {
            Value::Null => true,
            Value::Bool(is_on) => !is_on,
            Value::Number(number) => number.as_f64() == Some(0.0),
            // A query string has only text.
            Value::String(text) => matches!(&*text, "" | "false" | "False" | "0"),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) => fields.is_empty(),
        };
        is_empty.then_some(Self).ok_or_else(|| D::Error::custom("this is not supported"))
    }
}

/// Yes or no in a query string, however the client's language spells it.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Flag {
    #[default]
    #[serde(rename = "false", alias = "False", alias = "0")]
    No,
    #[serde(rename = "true", alias = "True", alias = "1")]
    Yes,
}

/// The query of a route that takes none.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}
