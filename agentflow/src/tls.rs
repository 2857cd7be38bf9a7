//! The cryptography behind every feature that speaks TLS.

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
pub(crate) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The Redis and HTTP clients use the process's provider, and panic if there is none.
#[cfg(any(feature = "mcp", feature = "models", feature = "redis", feature = "s3"))]
pub(crate) fn ensure_provider() {
    // This fails if the program has chosen its own, which then serves.
    let _ = provider().install_default();
}
