//! A plain HTTP client for a server on loopback, with one connection for each request.

use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Request,
    body::{Bytes, Incoming},
};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use std::net::SocketAddr;
use tokio::net::TcpStream;

/// Sends requests to one server.
#[derive(Clone)]
pub struct Client {
    /// The server's.
    pub address: SocketAddr,
    headers: Vec<(&'static str, String)>,
}

impl Client {
    /// A client that sends JSON.
    pub fn new(address: SocketAddr) -> Self {
        let client = Self { address, headers: Vec::new() };
        client.with("host", address).with("content-type", "application/json")
    }

    /// The same client, with this header set.
    pub fn with(&self, name: &'static str, value: impl ToString) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(other, _)| *other != name);
        client.headers.push((name, value.to_string()));
        client
    }

    /// Sends a request, and reads no more than the head of the response.
    pub async fn send(&self, method: &str, path: &str, body: impl ToString) -> Response {
        let socket = TokioIo::new(TcpStream::connect(self.address).await.unwrap());
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await.unwrap();
        tokio::spawn(connection);
        let request = Request::builder().method(method).uri(path);
        let request =
            self.headers.iter().fold(request, |it, (name, value)| it.header(*name, value));
        let request = request.body(Full::new(Bytes::from(body.to_string()))).unwrap();
        let (head, body) = sender.send_request(request).await.unwrap().into_parts();
        Response { status: head.status.as_u16(), headers: head.headers, body, unread: Vec::new() }
    }

    /// The JSON of a `GET` that must succeed.
    pub async fn get(&self, path: &str) -> Value {
        self.send("GET", path, "").await.ok().await
    }

    /// The JSON of a `POST` that must succeed.
    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send("POST", path, body).await.ok().await
    }
}

/// A response whose body is read only when it is asked for.
pub struct Response {
    /// Its status code.
    pub status: u16,
    /// Its headers.
    pub headers: HeaderMap,
    body: Incoming,
    unread: Vec<u8>,
}

/// A server-sent event.
#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    /// Its name.
    pub event: String,
    /// Its data.
    pub data: Value,
    /// Its id.
    pub id: Option<String>,
}

impl Response {
    /// The whole body.
    pub async fn text(self) -> String {
        String::from_utf8(self.body.collect().await.unwrap().to_bytes().into()).unwrap()
    }

    /// The JSON of a success, or null if it has no body.
    pub async fn ok(self) -> Value {
        let (status, text) = (self.status, self.text().await);
        assert!((200..300).contains(&status), "{status}: {text}");
        if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() }
    }

    /// Asserts that this is a refusal with this status, whose message has these words.
    pub async fn refused(self, expected: u16, words: &str) {
        let (status, text) = (self.status, self.text().await);
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        let has_words = body["message"].as_str().is_some_and(|message| message.contains(words));
        assert!(
            status == expected && has_words,
            "expected {expected} {words:?}, got {status} {text}"
        );
    }

    /// The next event of a stream.
    pub async fn event(&mut self) -> Option<Sent> {
        assert_eq!(self.status, 200);
        let mut searched = 0_usize;
        loop {
            let from = searched.saturating_sub(1);
            let Some(end) = self.unread[from..].windows(2).position(|pair| pair == b"\n\n") else {
                searched = self.unread.len();
                self.unread.extend_from_slice(self.body.frame().await?.unwrap().data_ref()?);
                continue;
            };
            let text = String::from_utf8(self.unread.drain(..from + end + 2).collect()).unwrap();
            let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
            if let (Some(event), Some(data)) = (field("event: "), field("data: ")) {
                let (event, data) = (event.to_owned(), serde_json::from_str(data).unwrap());
                return Some(Sent { event, data, id: field("id: ").map(str::to_owned) });
            }
            searched = 0;
        }
    }

    /// The rest of a stream.
    pub async fn events(mut self) -> Vec<Sent> {
        let mut events = Vec::new();
        while let Some(event) = self.event().await {
            events.push(event);
        }
        events
    }
}
