//! A server that gives scripted answers, and keeps what it was sent.

use crate::*;
use std::sync::{Arc, Mutex};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::Instant,
};

pub const KEY: &str = "sk-made-up-0123456789";

#[derive(Clone)]
pub enum Answer {
    /// A status, a header line and a body.
    Status(u16, String, String),
    /// These frames, and a proper end of the body.
    Frames(Vec<String>),
    /// These frames, and then the connection closes.
    Dropped(Vec<String>),
    /// These frames, and then silence.
    Stalled(Vec<String>),
    /// Not even headers.
    Silent,
}

impl Answer {
    pub fn status(status: u16, header: &str) -> Self {
        let body = json!({ "error": { "message": format!("no luck with {KEY}") } });
        Self::Status(status, header.to_owned(), body.to_string())
    }

    pub fn text(format: Provider, text: &str) -> Self {
        Self::Frames([text_frames(format, text), end_frames(format, "stop")].concat())
    }

    /// A reply in OpenAI's format that makes these calls.
    pub fn calls(calls: &[(&str, Value)]) -> Self {
        let frames = calls.iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            delta(json!({ "tool_calls": [{ "index": index, "function": function }] }))
        });
        Self::Frames(frames.chain(end_frames(Provider::OpenAi, "tool_calls")).collect())
    }
}

pub fn delta(delta: Value) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }))
}

pub fn event(name: &str, data: Value) -> String {
    format!("event: {name}\ndata: {data}\n\n")
}

pub fn text_frames(format: Provider, text: &str) -> Vec<String> {
    let frame = |word| match format {
        Provider::OpenAi => delta(json!({ "content": word })),
        Provider::Anthropic => event("content_block_delta", json!({ "delta": { "text": word } })),
        _ => format!("{}\n", json!({ "message": { "content": word }, "done": false })),
    };
    text.split_inclusive(' ').map(frame).collect()
}

pub fn end_frames(format: Provider, reason: &str) -> Vec<String> {
    match format {
        Provider::OpenAi => {
            let last = json!({ "choices": [{ "delta": {}, "finish_reason": reason }] });
            vec![format!("data: {last}\n\n"), "data: [DONE]\n\n".to_owned()]
        }
        Provider::Anthropic => vec![
            event("message_delta", json!({ "delta": { "stop_reason": reason } })),
            event("message_stop", json!({})),
        ],
        _ => vec![format!("{}\n", json!({ "done": true, "done_reason": reason }))],
    }
}

#[derive(Clone, Debug)]
pub struct Received {
    /// The request line and the headers.
    pub head: String,
    pub body: Value,
    pub at: Instant,
}

pub struct Fake {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    serving: JoinHandle<()>,
}

impl Fake {
    /// Gives the answers in order, and the last one from then on.
    pub async fn start(answers: impl IntoIterator<Item = Answer>) -> Self {
        let answers: Vec<Answer> = answers.into_iter().collect();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::<Mutex<Vec<Received>>>::default();
        let log = received.clone();
        let serving = tokio::spawn(async move {
            let mut held_open = Vec::new();
            for answer in answers.iter().chain(std::iter::repeat(answers.last().unwrap())) {
                let (mut socket, _) = listener.accept().await.unwrap();
                let request = read(&mut socket).await;
                log.lock().unwrap().push(request);
                socket.write_all(response(answer).as_bytes()).await.unwrap();
                if matches!(answer, Answer::Stalled(_) | Answer::Silent) {
                    held_open.push(socket);
                }
            }
        });
        Self { url, received, serving }
    }

    pub fn model(&self, format: Provider) -> RemoteModelBuilder {
        let builder = format.model("fake").base_url(&self.url).api_key(KEY);
        builder.backoff(Duration::from_millis(1), Duration::from_secs(5))
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

impl Drop for Fake {
    fn drop(&mut self) {
        self.serving.abort();
    }
}

async fn read(socket: &mut TcpStream) -> Received {
    let (mut reader, mut head) = (BufReader::new(socket), String::new());
    while reader.read_line(&mut head).await.unwrap() > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.unwrap().parse().unwrap()];
    reader.read_exact(&mut body).await.unwrap();
    Received { head, body: serde_json::from_slice(&body).unwrap(), at: Instant::now() }
}

fn response(answer: &Answer) -> String {
    let streamed = |frames: &[String]| {
        let head = "HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n";
        frames.iter().fold(head.to_owned(), |sent, it| format!("{sent}{:x}\r\n{it}\r\n", it.len()))
    };
    match answer {
        Answer::Status(status, header, body) => {
            let head = format!("HTTP/1.1 {status} No\r\nconnection: close\r\n{header}");
            format!("{}\r\n\r\n{body}", head.trim_end())
        }
        Answer::Frames(frames) => streamed(frames) + "0\r\n\r\n",
        Answer::Dropped(frames) | Answer::Stalled(frames) => streamed(frames),
        Answer::Silent => String::new(),
    }
}
