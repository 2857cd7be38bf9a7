use super::NodeName;
use crate::{
    codec::Payload,
    log::{AskedAgain, Segment, Wait, WaitsOn},
};
use serde::Serialize;
use std::time::SystemTime;

/// What a node asked with `cx.interrupt`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Question {
    /// What to answer it by. It is good for one answer.
    pub id: String,
    /// The key that the node gave.
    pub key: String,
    /// What the node shows.
    pub payload: Payload,
    /// The name of the answer's type, as a hint for people.
    pub expects: String,
    /// The node that asks.
    pub node: NodeName,
    /// The subgraphs that the node runs in, outermost first.
    pub path: Vec<Segment>,
    /// When it expires.
    pub until: Option<SystemTime>,
    /// Why an earlier question or answer did not settle it.
    pub asked_again: Option<AskedAgain>,
}

impl Question {
    pub(crate) fn of(wait: &Wait) -> Option<Self> {
        let WaitsOn::Answer(asked) = &wait.on else { return None };
        Some(Self {
            id: wait.id.to_string(),
            key: wait.key.clone(),
            payload: asked.payload.0.clone(),
            expects: asked.expects.clone(),
            node: NodeName(asked.node.clone().into()),
            path: asked.path.clone(),
            until: wait.until.map(Into::into),
            asked_again: asked.again.clone(),
        })
    }
}
