//! TLS, by the URL's `sslmode` and `sslrootcert`.

use crate::checkpoint::{
    StorageError,
    support::{explain, failure},
};
use percent_encoding::percent_decode_str;
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use std::{path::PathBuf, sync::Arc};
use tokio_postgres::{Config, config::SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Who may vouch for the server.
pub(super) enum Trust {
    System,
    File(PathBuf),
}

/// Takes out of a URL the TLS options of libpq that the client library does not know.
pub(super) fn split_url(url: &str) -> (String, Option<Trust>) {
    let host = url.find('@').unwrap_or(0);
    let Some(mark) = url[host..].find('?').filter(|_| url.starts_with("postgres")) else {
        return (url.to_owned(), None);
    };
    let (address, options) = url.split_at(host + mark + 1);
    let mut trust = None;
    let mut kept = Vec::new();
    for option in options.split('&') {
        match option.split_once('=') {
            Some(("sslmode", "verify-ca" | "verify-full")) => kept.push("sslmode=require"),
            Some(("sslrootcert", "system")) => trust = Some(Trust::System),
            Some(("sslrootcert", path)) => {
                trust = Some(Trust::File((*percent_decode_str(path).decode_utf8_lossy()).into()));
            }
            _ => kept.push(option),
        }
    }
    (format!("{address}{}", kept.join("&")), trust)
}

pub(super) fn connector(
    config: &mut Config,
    trust: Option<Trust>,
) -> Result<MakeRustlsConnect, StorageError> {
    if trust.is_some() && config.get_ssl_mode() == SslMode::Prefer {
        config.ssl_mode(SslMode::Require);
    }
    let provider = CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| rustls::crypto::aws_lc_rs::default_provider().into());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| explain("Postgres", &error, false))?;
    let builder = match config.get_ssl_mode() {
        SslMode::Disable | SslMode::Prefer => builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms))),
        _ => builder.with_root_certificates(roots(trust.unwrap_or(Trust::System))?),
    };
    let mut client = builder.with_no_client_auth();
    client.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(client))
}

fn roots(trust: Trust) -> Result<RootCertStore, StorageError> {
    let certificates = match trust {
        Trust::System => rustls_native_certs::load_native_certs().certs,
        Trust::File(path) => {
            CertificateDer::pem_file_iter(&path).and_then(Iterator::collect).map_err(|error| {
                failure(format!("Postgres: cannot read sslrootcert {}: {error}", path.display()))
            })?
        }
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err(failure("Postgres: found no root certificate; name a PEM file in sslrootcert"));
    }
    Ok(roots)
}

/// For `sslmode=prefer`, as in libpq. That mode accepts a server with no TLS at all, so checking
/// the certificate would stop no attacker, only servers that sign their own.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
