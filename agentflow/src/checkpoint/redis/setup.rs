//! Finding and checking the server, and what errors mean.

use crate::checkpoint::{
    StorageError,
    support::{Schema, explain, failure},
};
use redis::{Client, ConnectionAddr, ErrorKind, RedisError, aio::MultiplexedConnection};
use std::collections::HashMap;

pub(super) fn client(url: &str) -> Result<Client, StorageError> {
    // The parser's complaint is left out, since it may quote a password.
    let client = Client::open(url).map_err(|_| {
        failure(
            "Redis: invalid URL: expected redis://user:password@host:port/database, or rediss://",
        )
    })?;
    if matches!(client.get_connection_info().addr(), ConnectionAddr::TcpTls { .. }) {
        // The client panics if the build has two providers and the process has chosen neither.
        _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    Ok(client)
}

pub(super) async fn check_durable(
    connection: &mut MultiplexedConnection,
) -> Result<(), StorageError> {
    const OVERRIDE: &str = "or connect with `Redis::connect_unchecked`";
    let mut settings = HashMap::<String, String>::new();
    for pattern in ["*append*", "maxmemory*"] {
        let mut ask = redis::cmd("CONFIG");
        match ask.arg("GET").arg(pattern).query_async::<HashMap<_, _>>(connection).await {
            Ok(found) => settings.extend(found),
            Err(error) if matches!(error.code(), Some("ERR" | "NOPERM")) => {
                return Err(failure(format!(
                    "Redis: cannot check that the server is durable ({error}); allow CONFIG GET, {OVERRIDE}"
                )));
            }
            Err(error) => return Err(classify(error)),
        }
    }
    let setting = |name: &str| settings.get(name).map_or("", String::as_str);
    let mut needed =
        vec![("appendonly", "yes"), ("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")];
    if setting("maxmemory") != "0" && setting("maxmemory-policy").starts_with("allkeys") {
        needed.push(("maxmemory-policy", "noeviction"));
    }
    needed.retain(|&(name, value)| setting(name) != value);
    if needed.is_empty() {
        return Ok(());
    }
    let fixes: Vec<_> = needed.iter().map(|(name, value)| format!("`{name} {value}`")).collect();
    Err(failure(format!(
        "Redis: the server can lose steps that it has acknowledged; set {}, {OVERRIDE}",
        fixes.join(" and ")
    )))
}

pub(super) async fn check_keys(connection: &mut MultiplexedConnection) -> Result<(), StorageError> {
    let info: String =
        redis::cmd("INFO").arg("cluster").query_async(connection).await.unwrap_or_default();
    if info.contains("cluster_enabled:1") {
        return Err(failure("Redis: cluster mode is not supported; use a single primary"));
    }
    // Storage with no version is empty, and the first write gives it one.
    let version: Option<i64> = redis::cmd("GET")
        .arg("agentflow:schema")
        .query_async(connection)
        .await
        .map_err(classify)?;
    version.map(Schema::numbered).transpose().map(drop)
}

pub(super) fn classify(error: RedisError) -> StorageError {
    let may_pass = match error.code() {
        Some(code) => {
            ["BUSY", "LOADING", "MASTERDOWN", "NOREPLICAS", "READONLY", "TRYAGAIN"].contains(&code)
        }
        None => error.kind() == ErrorKind::Io || error.is_connection_dropped(),
    };
    explain("Redis", &error, may_pass)
}
