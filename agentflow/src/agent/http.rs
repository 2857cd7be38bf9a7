//! What the clients of models and of MCP servers share.

use super::support::causes;
use reqwest::{Client, Url, header::HeaderMap, redirect::Policy};
use std::{error::Error, net::IpAddr, time::Duration};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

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
    causes(error).last().unwrap_or(error).to_string()
}

/// What a URL may hold of secrets, each with its name.
pub fn named_parts(url: &Url) -> impl Iterator<Item = (String, String)> {
    let password = url.password().map(|password| ("password".to_owned(), password.to_owned()));
    let pairs = url.query().into_iter().flat_map(|query| query.split('&'));
    let as_sent = pairs.map(|pair| pair.split_once('=').unwrap_or(("key", pair)));
    let as_sent = as_sent.map(|(name, value)| (name.to_owned(), value.to_owned()));
    password.into_iter().chain(as_sent).chain(url.query_pairs().into_owned())
}
