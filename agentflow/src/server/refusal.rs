//! The errors that clients see.

use super::json::Unwritable;
use crate::{Error, ErrorKind};
use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};
use std::fmt::Display;

pub type Reply<T> = Result<T, Refusal>;

#[derive(Clone, Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub fault: Fault,
}

/// The body of a refusal, and the data of an `error` event.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// What kind of thing went wrong, as in [`ErrorKind`].
    pub error: String,
    pub message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, kind: &str, message: impl Display) -> Self {
        // A message may quote the input that it is about.
        let message = format!("{:.8192}", message.to_string());
        Self { status, fault: Fault { error: kind.to_owned(), message } }
    }

    pub fn invalid(message: impl Display) -> Self {
        Error::new(ErrorKind::InvalidInput, message.to_string()).into()
    }

    pub fn not_found(what: impl Display) -> Self {
        Error::new(ErrorKind::NotFound, format!("there is no {what}")).into()
    }

    pub fn conflict(kind: ErrorKind, message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, &format!("{kind:?}"), message)
    }

    pub fn shutting_down() -> Self {
        let message = "the server is shutting down; its runs go on when it starts again";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "ShuttingDown", message)
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        if let Some(unwritable) = error.downcast_ref::<Unwritable>() {
            return Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Unserializable", unwritable);
        }
        let status = StatusCode::from_u16(error.kind().http_status())
            .unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        Self::new(status, &format!("{:?}", error.kind()), error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.fault)).into_response()
    }
}
