//! The inspector's page. It holds nothing of the users', and calls the same routes as any client.

use axum::{
    Router,
    http::{HeaderName, header},
    response::Redirect,
    routing::{MethodRouter, get},
};

/// Only the page's own files load, no text can become markup, and no other site can frame it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "icon.svg",
    "style/base.css",
    "style/graph.css",
    "style/shell.css",
    "style/thread.css",
    "style/values.css",
    "api.js",
    "dom.js",
    "format.js",
    "json.js",
    "main.js",
    "route.js",
    "graph/drawing.js",
    "graph/frontier.js",
    "graph/layout.js",
    "graph/viewport.js",
    "parts/actions.js",
    "parts/diff.js",
    "parts/dialog.js",
    "parts/fields.js",
    "parts/question.js",
    "parts/timeline.js",
    "parts/value.js",
    "views/graph.js",
    "views/inbox.js",
    "views/sidebar.js",
    "views/step.js",
    "views/thread.js",
    "vendor/dagre.esm.js",
    "vendor/dagre.esm.js.LEGAL.txt",
];

fn file(name: &str, text: &'static str) -> MethodRouter {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers: [(HeaderName, &str); 5] = [
        (header::CONTENT_TYPE, kind),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    get(async move || (headers, text))
}

/// Every address in the page and here is relative, so that it works under any prefix.
pub fn routes() -> Router {
    let page = Router::new()
        .route("/inspector", file("index.html", include_str!("page/index.html")))
        .route("/inspector/", get(async || Redirect::temporary("../inspector")));
    FILES.iter().fold(page, |routes, (name, text)| {
        routes.route(&format!("/inspector/{name}"), file(name, text))
    })
}

/// For a server with a port of its own. In a user's app, the root is theirs.
pub fn front_door() -> Router {
    Router::new().route("/", get(async || Redirect::temporary("inspector")))
}
