//! Who is served. Every request here goes to the test's own server, whatever its headers name.

use crate::*;
use axum::{
    Extension, Router,
    extract::{ConnectInfo, Request},
    http::StatusCode,
    middleware::{Next, from_fn},
};
use std::net::SocketAddr;

async fn count(client: Client) -> Response {
    client.send("POST", "/threads/count", "").await
}

#[tokio::test]
async fn only_loopback_names_and_those_allowed_pass_as_the_host() {
    let server = serve(Site::new().server().allow_host("app.test")).await;
    for host in ["localhost", "LOCALHOST:8", "127.0.0.1:8", "[::1]:8", "app.test:8"] {
        count(server.with("host", host)).await.ok().await;
    }
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", ""] {
        count(server.with("host", host)).await.refused(403, "`Host`").await;
    }
}

#[tokio::test]
async fn another_site_can_neither_read_nor_drive_the_server() {
    let (probe, server) = fresh().await;
    for origin in ["http://other.test", "http://localhost:1", "null"] {
        for method in ["POST", "OPTIONS"] {
            let response = server.with("origin", origin).send(method, "/runs/wait", on("")).await;
            assert!(!response.headers.contains_key("access-control-allow-origin"));
            assert!(method == "OPTIONS" || response.status == 403);
        }
    }
    for site in ["cross-site", "same-site"] {
        count(server.with("sec-fetch-site", site)).await.refused(403, "`Origin`").await;
    }
    let form = server.with("content-type", "text/plain");
    form.send("POST", "/runs/wait", on("")).await.refused(415, "application/json").await;
    assert_eq!(probe.count("first"), 0);
    count(server.with("origin", format!("http://{}", server.address))).await.ok().await;
}

#[tokio::test]
async fn an_allowed_origin_gets_its_preflight_and_still_needs_the_token() {
    let server = serve(Site::new().server().allow_origin("http://app.test/").token("secret")).await;
    let page = server.with("origin", "http://app.test").with("sec-fetch-site", "cross-site");
    let preflight = page.with("access-control-request-headers", "x-api-key");
    let preflight = preflight.send("OPTIONS", "/threads", "").await;
    assert_eq!(preflight.headers["access-control-allow-headers"], "x-api-key");
    count(page.clone()).await.refused(401, "token").await;
    let response = count(page.with("x-api-key", "secret")).await;
    assert_eq!(response.headers["access-control-allow-origin"], "http://app.test");
    response.ok().await;
}

#[tokio::test]
async fn a_token_guards_every_route_but_health() {
    let server = serve(Site::new().server().token("secret").metrics(|| "up 1".to_owned())).await;
    for path in ["/threads/t", "/metrics", "/agentflow/graphs", "/store/items", "/unknown"] {
        server.send("GET", path, "").await.refused(401, "token").await;
    }
    for wrong in ["", "secre", "secrets"] {
        count(server.with("x-api-key", wrong)).await.refused(401, "token").await;
    }
    assert_eq!(server.get("/ok").await, json!({"ok": true}));
    let holder = server.with("authorization", "Bearer secret").with("host", "app.test");
    assert_eq!(holder.send("GET", "/metrics", "").await.text().await, "up 1");
}

#[tokio::test]
async fn the_users_own_layer_guards_the_routes() {
    let layer = from_fn(async |request: Request, next: Next| {
        let is_known = request.headers().contains_key("x-user");
        if is_known { Ok(next.run(request).await) } else { Err(StatusCode::UNAUTHORIZED) }
    });
    let server = serve(Site::new().server().auth(|routes| routes.layer(layer))).await;
    assert_eq!(count(server.clone()).await.status, 401);
    count(server.with("x-user", "ada")).await.ok().await;
}

#[tokio::test]
async fn an_address_beyond_loopback_is_refused_before_it_is_bound() {
    let error = Site::new().server().bind_to(([0, 0, 0, 0], 0).into()).await.unwrap_err();
    assert!(error.to_string().contains("needs a token"), "{error}");
}

async fn mount(app: Router) -> Client {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(socket.local_addr().unwrap());
    tokio::spawn(axum::serve(socket, app).into_future());
    client
}

#[tokio::test]
async fn the_router_nests_in_an_app_and_refuses_a_peer_that_is_not_local() {
    let router = Site::new().server().start().router();
    // Only a label on the requests, which all come over loopback.
    let peer = Extension(ConnectInfo(SocketAddr::from(([192, 0, 2, 1], 1))));
    let app = Router::new().nest("/flow", router.clone()).nest("/far", router.layer(peer));
    let app = mount(app).await;
    assert_eq!(app.post("/flow/threads/t/runs/wait", on("")).await["seen"][2], "last");
    assert_eq!(app.post("/flow/runs/wait", on("")).await["seen"][2], "last");
    app.send("GET", "/far/threads/t", "").await.refused(403, "only this machine").await;
}
