//! OpenSSL under tokio-postgres.
//!
//! The crate postgres-openssl does this too, but offers no channel binding with a certificate signed by RSA-PSS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use openssl::asn1::Asn1Object;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::ssl::Ssl;
use openssl::x509::{X509Ref, X509VerifyResult};
use pkcs1::RsaPssParams;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_openssl::SslStream;
use tokio_postgres::Socket;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::error::ConnectError;
use super::host_name::names_host;
use super::tls::{SslMode, TlsOptions};

impl MakeTlsConnect<Socket> for &TlsOptions {
    type Stream = Encrypted;
    type TlsConnect = Handshake;
    type Error = ConnectError;

    fn make_tls_connect(&mut self, host: &str) -> Result<Handshake, ConnectError> {
        Ok(Handshake {
            session: self.session(host)?,
            host: (self.mode == SslMode::VerifyFull).then(|| host.to_owned()),
        })
    }
}

pub(super) struct Handshake {
    session: Ssl,
    /// The host that the certificate must name, if that is checked.
    host: Option<String>,
}

impl TlsConnect<Socket> for Handshake {
    type Stream = Encrypted;
    type Error = String;
    type Future = Pin<Box<dyn Future<Output = Result<Encrypted, String>> + Send>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let mut stream = SslStream::new(self.session, socket).map_err(|error| error.to_string())?;
            let Err(error) = Pin::new(&mut stream).connect().await else {
                let is_named = |host: &String| stream.ssl().peer_certificate().is_some_and(|it| names_host(&it, host));
                return match self.host.as_ref().is_none_or(is_named) {
                    true => Ok(Encrypted(stream)),
                    false => Err("its certificate is refused: hostname mismatch".to_owned()),
                };
            };
            let (verdict, is_checked) = (stream.ssl().verify_result(), !stream.ssl().verify_mode().is_empty());
            if is_checked && verdict != X509VerifyResult::OK {
                return Err(format!("its certificate is refused: {}", verdict.error_string()));
            }
            let reason = error.ssl_error().and_then(|stack| stack.errors().first()?.reason());
            Err(format!("the TLS handshake failed: {}", reason.map_or_else(|| error.to_string(), str::to_owned)))
        })
    }
}

pub(super) struct Encrypted(SslStream<Socket>);

impl TlsStream for Encrypted {
    /// RFC 5929's `tls-server-end-point`: the certificate's hash, by the function that it was signed with.
    fn channel_binding(&self) -> ChannelBinding {
        let hash = self.0.ssl().peer_certificate().and_then(|certificate| {
            let function = match signature_hash(&certificate)? {
                Nid::MD5 | Nid::SHA1 => MessageDigest::sha256(),
                other => MessageDigest::from_nid(other)?,
            };
            certificate.digest(function).ok()
        });
        hash.map_or_else(ChannelBinding::none, |hash| ChannelBinding::tls_server_end_point(hash.to_vec()))
    }
}

fn signature_hash(certificate: &X509Ref) -> Option<Nid> {
    let algorithm = certificate.signature_algorithm().object().nid();
    if algorithm != Nid::RSASSAPSS {
        return Some(algorithm.signature_algorithms()?.digest);
    }
    // RSA-PSS names its hash function in its parameters, which the openssl crate does not show.
    let parameters = Certificate::from_der(&certificate.to_der().ok()?).ok()?.signature_algorithm.parameters?;
    let hash = parameters.decode_as::<RsaPssParams>().ok()?.hash.oid;
    Some(Asn1Object::from_str(&hash.to_string()).ok()?.nid())
}

impl AsyncRead for Encrypted {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(task, buffer)
    }
}

impl AsyncWrite for Encrypted {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(task)
    }
}
