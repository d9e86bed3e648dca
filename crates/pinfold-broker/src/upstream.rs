//! Connections to the real servers.

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::authority::cryptography;
use crate::message::{Body, BodyError, Site};
use crate::outside::Outside;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// How much a server may send ahead of a slow reader.
const WINDOW: u32 = 2 << 20;

pub(crate) type Client = hyper_util::client::legacy::Client<Connector, Body>;

/// The authorities that the host trusts, and those in these files.
pub(crate) fn trusted(files: &[PathBuf]) -> Vec<CertificateDer<'static>> {
    let in_file = |file: &PathBuf| {
        CertificateDer::pem_file_iter(file)
            .into_iter()
            .flatten()
            .flatten()
    };
    let mut all = rustls_native_certs::load_native_certs().certs;
    all.extend(files.iter().filter(|file| file.is_file()).flat_map(in_file));
    all.sort_by(|one, other| one.as_ref().cmp(other));
    all.dedup();
    all
}

/// As OpenSSL does, this also takes a self-signed certificate that is itself trusted.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        status: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.usual.verify_server_cert(own, chain, name, status, now) {
            // Its dates have been checked before this error.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(error)))
                if error.to_string().contains("CaUsedAsEndEntity")
                    && self.trusted.contains(own) =>
            {
                rustls::client::verify_server_name(&own.try_into()?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, own, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, own, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

/// Connects to one site.
#[derive(Clone)]
pub(crate) struct Connector {
    outside: Arc<dyn Outside>,
    site: Site,
    is_named: bool,
    tls: Option<Arc<ClientConfig>>,
}

/// A client for one site, which keeps its connections alive. An upgrade needs HTTP/1.1.
pub(crate) fn client(
    outside: Arc<dyn Outside>,
    site: Site,
    is_named: bool,
    trusted: Vec<CertificateDer<'static>>,
    is_for_upgrades: bool,
) -> Result<Client, BodyError> {
    let mut tls = None;
    if site.is_secure {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let usual =
            WebPkiServerVerifier::builder_with_provider(roots.into(), cryptography()).build()?;
        let builder = ClientConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()?;
        let mut settings = builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { usual, trusted }))
            .with_no_client_auth();
        settings.alpn_protocols = [&b"h2"[..], b"http/1.1"][usize::from(is_for_upgrades)..]
            .iter()
            .map(|name| name.to_vec())
            .collect();
        tls = Some(settings.into());
    }
    let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    builder
        .pool_timer(TokioTimer::new())
        .http2_initial_stream_window_size(WINDOW)
        .http2_initial_connection_window_size(2 * WINDOW);
    Ok(builder.build(Connector {
        outside,
        site,
        is_named,
        tls,
    }))
}

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub(crate) struct Stream {
    inner: TokioIo<Box<dyn Duplex>>,
    is_h2: bool,
}

impl Connector {
    async fn connect(self, uri: Uri) -> Result<Stream, BodyError> {
        let Self {
            outside,
            site,
            is_named,
            tls,
        } = self;
        let stream =
            tokio::task::spawn_blocking(move || outside.dial(&site.host, site.port, is_named))
                .await??;
        stream
            .set_nonblocking(true)
            .and_then(|()| stream.set_nodelay(true))?;
        let stream = TcpStream::from_std(stream)?;
        let Some(tls) = tls else {
            return Ok(Stream {
                inner: TokioIo::new(Box::new(stream)),
                is_h2: false,
            });
        };
        let name = ServerName::try_from(
            uri.host()
                .unwrap_or_default()
                .trim_matches(['[', ']'])
                .to_owned(),
        )?;
        let stream = tokio::time::timeout(
            HANDSHAKE_TIMEOUT,
            tokio_rustls::TlsConnector::from(tls).connect(name, stream),
        )
        .await??;
        let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok(Stream {
            inner: TokioIo::new(Box::new(stream)),
            is_h2,
        })
    }
}

impl tower_service::Service<Uri> for Connector {
    type Response = Stream;
    type Error = BodyError;
    type Future = Pin<Box<dyn Future<Output = Result<Stream, BodyError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BodyError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(self.clone().connect(uri))
    }
}

impl Connection for Stream {
    fn connected(&self) -> Connected {
        if self.is_h2 {
            Connected::new().negotiated_h2()
        } else {
            Connected::new()
        }
    }
}

impl hyper::rt::Read for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: hyper::rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(context, buffer)
    }
}

impl hyper::rt::Write for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
