//! genai's errors as ours.

use super::RemoteModel;
use crate::agent::{ModelError, ModelErrorKind as Kind, http::root_cause};
use genai::{Error, webc::StreamTimeout};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;
use std::time::{Duration, SystemTime};

impl RemoteModel {
    pub(super) fn explain(&self, error: &Error) -> ModelError {
        match error {
            Error::HttpError { status, body, headers, .. } => self.refusal(*status, body, headers),
            Error::WebStream { error, .. } => self.broken(&**error),
            Error::ChatResponse { body, .. } => self.failed(body),
            Error::StreamParse { serde_error, .. } if serde_error.is_eof() => self.cut(),
            Error::StreamParse { .. } | Error::JsonValueExt(_) => {
                let what = format!("does not reply in the {:?} format", self.provider);
                self.error(Kind::Malformed, &what)
            }
            other => self.error(Kind::Setup, &format!("cannot be asked: {other}")),
        }
    }

    fn refusal(&self, status: StatusCode, body: &str, headers: &HeaderMap) -> ModelError {
        let kind = match status.as_u16() {
            401 | 403 => Kind::Unauthorized,
            429 => Kind::RateLimited,
            408 | 409 | 500.. => Kind::Server,
            _ => Kind::Rejected,
        };
        let hint = match kind {
            Kind::Unauthorized => format!(" (check {})", self.provider.key_variable()),
            _ => String::new(),
        };
        let why = serde_json::from_str(body).map_or_else(|_| body.to_owned(), |it| reason(&it));
        self.error(kind, &format!("answered {status}{hint}: {why}"))
            .with_retry_after(retry_after(headers))
    }

    fn broken(&self, error: &(dyn std::error::Error + 'static)) -> ModelError {
        if let Some(inner) = error.downcast_ref() {
            return self.explain(inner);
        }
        if error.is::<StreamTimeout>() {
            let limit = self.options.stream_read_timeout.unwrap_or_default();
            return self.error(Kind::Stalled, &format!("sent nothing for {limit:?}"));
        }
        let cause = root_cause(error);
        if error.downcast_ref().is_some_and(reqwest::Error::is_connect) {
            return self.error(Kind::Unreachable, &format!("cannot be reached: {cause}"));
        }
        self.error(Kind::Cut, &format!("broke off: {cause}"))
    }

    pub(super) fn failed(&self, body: &Value) -> ModelError {
        self.error(Kind::Server, &format!("failed in mid-reply: {}", reason(body)))
    }

    pub(super) fn cut(&self) -> ModelError {
        self.error(Kind::Cut, "ended its stream before its reply")
    }

    pub(super) fn error(&self, kind: Kind, what: &str) -> ModelError {
        let (name, url, what) = (&self.name, self.base_url(), self.secrets.quote(what));
        ModelError::new(kind, format!("the model {name:?} at {url} {what}"))
    }
}

/// The sentence in an error's body, wherever the provider puts it.
fn reason(body: &Value) -> String {
    let places = [&body["error"]["message"], &body["error"], &body["message"]];
    places.into_iter().find_map(Value::as_str).map_or_else(|| body.to_string(), str::to_owned)
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
