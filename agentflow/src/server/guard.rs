//! Who may call: the checks of peer, `Host`, `Origin` and token.

use super::refusal::{Refusal, Reply};
use axum::{
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use std::{
    fmt::Display,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};
use subtle::ConstantTimeEq;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

#[derive(Default)]
pub struct Guard {
    pub token: Option<String>,
    pub has_own_auth: bool,
    pub hosts: Vec<String>,
    pub origins: Vec<String>,
}

fn forbidden(message: impl Display) -> Refusal {
    Refusal::new(StatusCode::FORBIDDEN, "Forbidden", message)
}

/// A header that is not text reads as empty, so that it fails its check rather than skip it.
fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn host(request: &Request) -> &str {
    let in_uri = request.uri().authority().map(Authority::as_str);
    text(request.headers(), header::HOST).or(in_uri).unwrap_or_default()
}

pub fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

impl Guard {
    pub fn authenticates(&self) -> bool {
        self.token.is_some() || self.has_own_auth
    }

    /// Matters for a router that an app has mounted on an address of its own choice.
    fn check_peer(&self, request: &Request) -> Reply<()> {
        match request.extensions().get::<ConnectInfo<SocketAddr>>() {
            Some(peer) if !self.authenticates() && !is_loopback(peer.ip()) => {
                Err(forbidden("without a token or an auth layer, only this machine is served"))
            }
            _ => Ok(()),
        }
    }

    /// A site can point its own name at this machine, but then its requests bear that name.
    /// It cannot know a token, so with one any name will do.
    fn check_host(&self, request: &Request) -> Reply<()> {
        let authority = host(request).parse::<Authority>().ok();
        let name = authority.as_ref().map_or("", Authority::host);
        let is_allowed = self.token.is_some()
            || name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse().is_ok_and(is_loopback)
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name));
        is_allowed.then_some(()).ok_or_else(|| {
            forbidden(format_args!("the `Host` {name:?} is not served; see `Server::allow_host`"))
        })
    }

    fn allows_origin(&self, origin: &str) -> bool {
        self.origins.iter().any(|allowed| allowed.eq_ignore_ascii_case(origin))
    }

    fn check_origin(&self, request: &Request) -> Reply<()> {
        let origin = text(request.headers(), header::ORIGIN);
        // Browsers send no `Origin` with an image or a link, but they do send this.
        let is_ours = match (text(request.headers(), "sec-fetch-site"), origin) {
            (Some(site), _) => site == "same-origin" || site == "none",
            (None, Some(origin)) => origin
                .split_once("://")
                .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(host(request))),
            (None, None) => true,
        };
        if is_ours || origin.is_some_and(|origin| self.allows_origin(origin)) {
            return Ok(());
        }
        Err(forbidden(format_args!(
            "the `Origin` {:?} may not call this server; see `Server::allow_origin`",
            origin.unwrap_or("of another site")
        )))
    }

    fn has_token(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else { return true };
        let bearer = text(headers, header::AUTHORIZATION)
            .and_then(|value| value.split_once(' '))
            .and_then(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer").then_some(token));
        let mut offered = [bearer, text(headers, "x-api-key")].into_iter().flatten();
        offered.any(|offered| offered.as_bytes().ct_eq(token.as_bytes()).into())
    }

    /// Lets the pages of the allowed origins read responses. Without this no other site can.
    pub fn cors(self: Arc<Self>) -> CorsLayer {
        let allows = move |origin: &HeaderValue, _: &_| {
            origin.to_str().is_ok_and(|origin| self.allows_origin(origin))
        };
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(allows))
            .allow_methods(AllowMethods::mirror_request())
            .allow_headers(AllowHeaders::mirror_request())
            .allow_credentials(true)
            .expose_headers([header::LOCATION, header::CONTENT_LOCATION])
    }
}

/// Refuses other machines and other sites.
pub async fn check_caller(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Reply<Response> {
    guard.check_peer(&request)?;
    guard.check_host(&request)?;
    guard.check_origin(&request)?;
    let mut response = next.run(request).await;
    const HEADERS: [(HeaderName, &str); 2] =
        [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::CACHE_CONTROL, "no-store")];
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    Ok(response)
}

pub async fn check_token(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    if guard.has_token(request.headers()) {
        return next.run(request).await;
    }
    let message = "send the server's token, as `X-Api-Key: TOKEN` or `Authorization: Bearer TOKEN`";
    let refusal = Refusal::new(StatusCode::UNAUTHORIZED, "Unauthorized", message);
    ([(header::WWW_AUTHENTICATE, "Bearer")], refusal).into_response()
}
