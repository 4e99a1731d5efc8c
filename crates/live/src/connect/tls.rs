//! libpq's `sslmode` and certificate files, as a configuration of rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::{TLS12, TLS13};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::ConnectError;
use super::verify::Verifier;

/// How much protection is asked for, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl SslMode {
    pub(super) const WORDS: [(&str, Self); 6] = [
        ("disable", Self::Disable),
        ("allow", Self::Allow),
        ("prefer", Self::Prefer),
        ("require", Self::Require),
        ("verify-ca", Self::VerifyCa),
        ("verify-full", Self::VerifyFull),
    ];

    /// Whether each attempt in turn is encrypted.
    pub(super) fn attempts(self) -> &'static [bool] {
        match self {
            Self::Disable => &[false],
            Self::Allow => &[false, true],
            Self::Prefer => &[true, false],
            _ => &[true],
        }
    }
}

/// The files are used if they exist.
#[derive(Clone)]
pub(super) struct TlsOptions {
    pub(super) mode: SslMode,
    pub(super) system_roots: bool,
    pub(super) roots: Option<PathBuf>,
    pub(super) revocations: Option<PathBuf>,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    pub(super) only_tls13: bool,
}

impl TlsOptions {
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, ConnectError> {
        let invalid = |error: rustls::Error| ConnectError::Invalid(format!("cannot set up TLS: {error}"));
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let roots: Vec<CertificateDer> =
            if self.system_roots { rustls_native_certs::load_native_certs().certs } else { read(&self.roots)? };
        if roots.is_empty() && self.mode >= SslMode::VerifyCa {
            let place = self.roots.as_deref().unwrap_or(Path::new("~/.postgresql/root.crt"));
            return Err(ConnectError::Invalid(format!(
                "this sslmode needs a root certificate, and {place:?} has none; give sslrootcert=FILE or sslrootcert=system"
            )));
        }
        let verifier = Verifier::new(roots, read(&self.revocations)?, self.mode == SslMode::VerifyFull, &provider);
        let builder = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13, &TLS12][..if self.only_tls13 { 1 } else { 2 }])
            .map_err(invalid)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier.map_err(invalid)?));
        let chain: Vec<CertificateDer> = read(&self.certificate)?;
        let mut config = if chain.is_empty() {
            builder.with_no_client_auth()
        } else {
            let key: Option<PrivateKeyDer> = read(&self.key)?.pop();
            let missing = "the client certificate has no key; give sslkey=FILE, in PEM and not encrypted";
            builder
                .with_client_auth_cert(chain, key.ok_or(ConnectError::Invalid(missing.to_owned()))?)
                .map_err(invalid)?
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

/// The objects of one kind in a PEM file. A file that exists must hold one, or a typo would turn a check off.
fn read<T: PemObject>(path: &Option<PathBuf>) -> Result<Vec<T>, ConnectError> {
    let Some(path) = path.as_deref().filter(|path| path.exists()) else { return Ok(Vec::new()) };
    let reason = match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(objects) if !objects.is_empty() => return Ok(objects),
        Ok(_) => "it has no unencrypted PEM section of the right kind".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(ConnectError::Invalid(format!("cannot use {path:?}: {reason}")))
}
