//! libpq's `sslmode` and certificate files, as a configuration of OpenSSL, which checks the chain.

use std::fmt::Display;
use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use openssl::error::ErrorStack;
use openssl::pkey::PKey;
use openssl::ssl::{self, Ssl, SslContext, SslContextBuilder, SslFiletype, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::X509;
use openssl::x509::store::X509Lookup;
use openssl::x509::verify::X509VerifyFlags;

use super::error::ConnectError;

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

/// `sslcertmode`: whether the client's certificate may or must be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CertMode {
    Disable,
    Allow,
    Require,
}

impl CertMode {
    pub(super) const WORDS: [(&str, Self); 3] =
        [("disable", Self::Disable), ("allow", Self::Allow), ("require", Self::Require)];
}

/// The files are used if they exist.
#[derive(Clone)]
pub(super) struct TlsOptions {
    pub(super) mode: SslMode,
    pub(super) system_roots: bool,
    pub(super) roots: Option<PathBuf>,
    pub(super) revocations: Option<PathBuf>,
    pub(super) revocation_directory: Option<String>,
    pub(super) cert_mode: CertMode,
    pub(super) certificate: Option<PathBuf>,
    pub(super) key: Option<PathBuf>,
    pub(super) key_password: String,
    pub(super) min_version: SslVersion,
    pub(super) max_version: Option<SslVersion>,
    pub(super) sends_host_name: bool,
}

impl TlsOptions {
    /// A session that is ready for its handshake with `host`.
    pub(super) fn session(&self, host: &str) -> Result<Ssl, ConnectError> {
        let mut context = self.context().map_err(setup_failed)?;
        self.load_roots(&mut context)?;
        self.load_revocations(&mut context)?;
        self.load_identity(&mut context)?;
        self.session_with(&context.build(), host).map_err(setup_failed)
    }

    fn context(&self) -> Result<SslContextBuilder, ErrorStack> {
        let mut context = SslContext::builder(SslMethod::tls_client())?;
        // Asynchronous writes are retried from another buffer, and may be partial.
        context.set_mode(ssl::SslMode::ACCEPT_MOVING_WRITE_BUFFER | ssl::SslMode::ENABLE_PARTIAL_WRITE);
        context.set_min_proto_version(Some(self.min_version))?;
        context.set_max_proto_version(self.max_version)?;
        context.set_alpn_protos(b"\x0apostgresql")?;
        Ok(context)
    }

    /// As in libpq, the chain is checked whenever there are roots, whatever the mode.
    fn load_roots(&self, context: &mut SslContextBuilder) -> Result<(), ConnectError> {
        if self.system_roots {
            // A vendored OpenSSL does not know where this system keeps them.
            let roots = rustls_native_certs::load_native_certs().certs;
            for root in roots.iter().filter_map(|der| X509::from_der(der).ok()) {
                context.cert_store_mut().add_cert(root).map_err(setup_failed)?;
            }
        } else if let Some(path) = existing(&self.roots) {
            context.set_ca_file(path).map_err(|_| unusable(path, "it has no certificate in PEM form"))?;
        } else if self.mode >= SslMode::VerifyCa {
            let place = self.roots.as_deref().unwrap_or(Path::new("~/.postgresql/root.crt"));
            return Err(ConnectError::Invalid(format!(
                "this sslmode needs a root certificate, and {place:?} does not exist; \
                 give sslrootcert=FILE or sslrootcert=system"
            )));
        } else {
            return Ok(());
        }
        context.set_verify(SslVerifyMode::PEER);
        Ok(())
    }

    fn load_revocations(&self, context: &mut SslContextBuilder) -> Result<(), ConnectError> {
        let (store, file) = (context.cert_store_mut(), existing(&self.revocations));
        if let Some(path) = file {
            let loaded = store.add_lookup(X509Lookup::file()).and_then(|it| it.load_crl_file(path, SslFiletype::PEM));
            loaded.map_err(|_| unusable(path, "it has no revocation list in PEM form"))?;
        }
        if let Some(directory) = &self.revocation_directory {
            let added = store.add_lookup(X509Lookup::hash_dir()).and_then(|it| it.add_dir(directory, SslFiletype::PEM));
            added.map_err(|error| unusable(Path::new(directory), error))?;
        }
        if file.is_some() || self.revocation_directory.is_some() {
            store.set_flags(X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL).map_err(setup_failed)?;
        }
        Ok(())
    }

    fn load_identity(&self, context: &mut SslContextBuilder) -> Result<(), ConnectError> {
        let Some(certificate) = existing(&self.certificate).filter(|_| self.cert_mode != CertMode::Disable) else {
            return Ok(());
        };
        let loaded = context.set_certificate_chain_file(certificate);
        loaded.map_err(|_| unusable(certificate, "it has no certificate in PEM form"))?;
        let path = existing(&self.key).ok_or_else(|| unusable(certificate, "its key is missing; give sslkey=FILE"))?;
        let (bytes, password) = (fs::read(path).map_err(|error| unusable(path, error))?, self.key_password.as_bytes());
        let key = PKey::private_key_from_pem_passphrase(&bytes, password)
            .or_else(|_| PKey::private_key_from_der(&bytes))
            .or_else(|_| PKey::private_key_from_pkcs8_passphrase(&bytes, password))
            .map_err(|_| unusable(path, "it is no key in PEM or DER form, or sslpassword does not open it"))?;
        let matched = context.set_private_key(&key).and_then(|()| context.check_private_key());
        matched.map_err(|_| unusable(path, format_args!("it is not the key of {certificate:?}")))
    }

    fn session_with(&self, context: &SslContext, host: &str) -> Result<Ssl, ErrorStack> {
        let mut session = Ssl::new(context)?;
        if self.sends_host_name && host.parse::<IpAddr>().is_err() {
            session.set_hostname(host)?;
        }
        Ok(session)
    }
}

fn existing(path: &Option<PathBuf>) -> Option<&Path> {
    path.as_deref().filter(|path| path.exists())
}

fn unusable(path: &Path, reason: impl Display) -> ConnectError {
    ConnectError::Invalid(format!("cannot use {path:?}: {reason}"))
}

fn setup_failed(error: ErrorStack) -> ConnectError {
    ConnectError::Invalid(format!("cannot set up TLS: {error}"))
}
