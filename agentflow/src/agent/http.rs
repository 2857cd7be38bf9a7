//! What the clients of models and of MCP servers share: one setup, and messages free of secrets.

use reqwest::{Client, Url, header::HeaderMap, redirect::Policy};
use std::{error::Error, net::IpAddr, time::Duration};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The most bytes of a server's own words that an error quotes.
const MAX_QUOTE: usize = 1000;

pub fn parse_url(url: &str) -> Result<Url, String> {
    // The text is not quoted, since it may hold a password.
    let url = Url::parse(url).map_err(|cause| format!("the URL is malformed: {cause}"))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err("the URL must begin with http:// or https://".to_owned()),
    }
}

/// The URL without its password and query, either of which may be a key.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

pub fn client(url: &Url, headers: HeaderMap) -> Result<Client, String> {
    // A redirect would carry a key in a provider's own header to another host.
    let mut client = Client::builder()
        .redirect(Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .default_headers(headers);
    if is_loopback(url) {
        client = client.no_proxy();
    }
    client.build().map_err(|cause| format!("cannot set up HTTP: {}", root_cause(&cause)))
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    causes.last().unwrap_or(error).to_string()
}

/// What must not be repeated, even when a server repeats it.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(url: &Url, keys: impl IntoIterator<Item = String>) -> Self {
        let in_url = [url.password(), url.query()].into_iter().flatten().map(str::to_owned);
        let in_query = url.query_pairs().map(|(_, value)| value.into_owned());
        // Anything shorter is a placeholder, and would blot out ordinary words.
        Self(in_url.chain(in_query).chain(keys).filter(|secret| secret.len() >= 6).collect())
    }

    pub fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
    }

    /// Someone else's text, made fit for an error message.
    pub fn quote(&self, text: &str) -> String {
        let mut text = self.hide(text.trim());
        text.truncate(text.floor_char_boundary(MAX_QUOTE));
        text
    }
}
