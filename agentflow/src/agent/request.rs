//! What a model is asked.

use super::Message;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::borrow::Cow;

/// A conversation, and what the reply may do. It borrows, so a long history is not copied.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Request<'a> {
    /// Instructions that come before the messages.
    pub system: Option<Cow<'a, str>>,
    /// The conversation, oldest first.
    pub messages: Cow<'a, [Message]>,
    /// The tools that the reply may call.
    pub tools: Cow<'a, [ToolSpec]>,
    /// The form of the JSON that the reply's text must be.
    pub format: Option<Schema>,
}

impl<'a> Request<'a> {
    /// Asks for the next message of a conversation.
    pub fn new(messages: impl Into<Cow<'a, [Message]>>) -> Self {
        Self { messages: messages.into(), ..Self::default() }
    }

    /// Asks one question.
    pub fn user(text: impl Into<String>) -> Self {
        Self::new(vec![Message::user(text)])
    }

    /// Sets the instructions.
    pub fn system(self, text: impl Into<Cow<'a, str>>) -> Self {
        Self { system: Some(text.into()), ..self }
    }

    /// Offers tools.
    pub fn tools(self, tools: impl Into<Cow<'a, [ToolSpec]>>) -> Self {
        Self { tools: tools.into(), ..self }
    }

    pub(super) fn borrowed(&self) -> Request<'_> {
        Request {
            system: self.system.as_deref().map(Cow::Borrowed),
            messages: Cow::Borrowed(&self.messages),
            tools: Cow::Borrowed(&self.tools),
            format: self.format.clone(),
        }
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self) -> Request<'static> {
        Request {
            system: self.system.map(|text| text.into_owned().into()),
            messages: self.messages.into_owned().into(),
            tools: self.tools.into_owned().into(),
            format: self.format,
        }
    }
}

macro_rules! requests {
    ($make:ident: $($from:ty),*) => {$(
        impl<'a> From<$from> for Request<'a> {
            fn from(from: $from) -> Self {
                Self::$make(from)
            }
        }
    )*};
}

requests!(user: &str, &String, String);
requests!(new: &'a [Message], &'a Vec<Message>, Vec<Message>, Cow<'a, [Message]>);

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    /// What the model calls it by.
    pub name: String,
    /// What it does, and when to use it.
    pub description: String,
    /// The form of its arguments.
    pub parameters: Schema,
}

impl ToolSpec {
    /// The longest name that every provider takes.
    pub(super) const MAX_NAME: usize = 64;

    pub(super) fn fits_a_name(letter: char) -> bool {
        letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
    }

    /// Refuses what providers would, with a better message than theirs.
    pub(super) fn check(&self) -> Result<(), String> {
        let (name, most) = (&self.name, Self::MAX_NAME);
        if !(1..=most).contains(&name.len()) || !name.chars().all(Self::fits_a_name) {
            return Err(format!(
                "the tool name {name:?} is not 1 to {most} letters, digits, _ or -"
            ));
        }
        if self.parameters.0["type"] != "object" {
            return Err(format!("the tool `{name}` must take a struct with named fields"));
        }
        Ok(())
    }
}

/// A JSON Schema. It serializes as that schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Schema(pub(super) Value);

impl Schema {
    /// The schema of a type, with its doc comments as descriptions.
    pub fn of<T: JsonSchema>() -> Self {
        // Many servers follow no `$ref`, and some refuse `$schema`.
        let settings = SchemaSettings::draft2020_12().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        Self(settings.into_generator().into_root_schema_for::<T>().to_value())
    }
}
