//! Checks a server's certificate as libpq does.
//!
//! The web's rules, which rustls applies, turn down three things that PostgreSQL's manual teaches: a self-signed
//! certificate that is its own root, a version 1 certificate signed by the root, and a host named only in the
//! Common Name. Those are checked here; everything else is left to rustls.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(super) struct Verifier {
    /// None if there are no roots, and so nothing to check.
    chain: Option<Arc<WebPkiServerVerifier>>,
    /// Roots that may vouch outside the web's rules: none if there is a revocation list, which only rustls reads.
    lenient_roots: Vec<CertificateDer<'static>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        check_name: bool,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, Error> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let builder = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone());
        let lenient_roots = if revocations.is_empty() { roots.clone() } else { Vec::new() };
        let chain = (!roots.is_empty()).then(|| builder.with_crls(revocations).build());
        let chain = chain.transpose().map_err(|error| Error::General(error.to_string()))?;
        Ok(Self { chain, lenient_roots, check_name, algorithms: provider.signature_verification_algorithms })
    }

    fn is_vouched_for(&self, der: &CertificateDer<'_>, leaf: &Certificate, now: UnixTime) -> bool {
        let is_current = |certificate: &Certificate| {
            let validity = certificate.tbs_certificate.validity;
            let [from, until] = [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
            (from..=until).contains(&now.as_secs())
        };
        let has_signed = |root: Certificate| {
            root.tbs_certificate.subject == leaf.tbs_certificate.issuer
                && is_current(&root)
                && leaf
                    .tbs_certificate
                    .to_der()
                    .is_ok_and(|signed| is_signed_by(&root, self.algorithms.all, &signed, leaf.signature.raw_bytes()))
        };
        let is_v1 = leaf.tbs_certificate.version == Version::V1;
        is_current(leaf)
            && self.lenient_roots.iter().any(|root| root == der || (is_v1 && parse(root).is_ok_and(has_signed)))
    }

    /// rustls's own check of the handshake parses the certificate by the web's rules, so it cannot be used.
    fn verify_handshake(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let signer = parse(der)?;
        let mut schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        if schemes.any(|(_, algorithms)| is_signed_by(&signer, algorithms, message, signed.signature())) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        let Err(error) = chain.verify_server_cert(der, intermediates, name, ocsp, now) else {
            return Ok(ServerCertVerified::assertion());
        };
        // rustls checks the name last, so that error vouches for the chain.
        let chain_holds = matches!(error, Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }));
        let leaf = parse(der)?;
        if !chain_holds && !self.is_vouched_for(der, &leaf, now) {
            return Err(error);
        }
        if self.check_name && !names_host(&leaf, name) {
            return Err(if chain_holds { error } else { NotValidForName.into() });
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.verify_handshake(message, der, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse(der)?.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse(der: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding.into())
}

fn is_signed_by(
    signer: &Certificate,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = &signer.tbs_certificate.subject_public_key_info;
    let Ok(kind) = key.algorithm.to_der() else { return false };
    algorithms.iter().any(|algorithm| {
        kind.ends_with(&algorithm.public_key_alg_id())
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    })
}

/// The Common Name counts only if no alternative name is of the host's kind.
fn names_host(leaf: &Certificate, host: &ServerName<'_>) -> bool {
    let text = host.to_str();
    let Ok(alternatives) = leaf.tbs_certificate.get::<SubjectAltName>() else { return false };
    let mut has_own_kind = false;
    for name in alternatives.iter().flat_map(|(_, names)| &names.0) {
        let matches = match (name, host) {
            (GeneralName::DnsName(pattern), _) => {
                has_own_kind |= matches!(host, ServerName::DnsName(_));
                matches_pattern(pattern.as_str(), &text)
            }
            (GeneralName::IpAddress(_), ServerName::IpAddress(address)) => {
                has_own_kind = true;
                *name == GeneralName::from(std::net::IpAddr::from(*address))
            }
            _ => false,
        };
        if matches {
            return true;
        }
    }
    let mut subject = leaf.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = subject.find(|attribute| attribute.oid == COMMON_NAME).filter(|_| !has_own_kind);
    common_name.is_some_and(|name| str::from_utf8(name.value.value()).is_ok_and(|name| matches_pattern(name, &text)))
}

/// A leading `*` stands for one label.
fn matches_pattern(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix("*.") {
        Some(domain) => host.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain)),
        None => pattern.eq_ignore_ascii_case(host),
    }
}
