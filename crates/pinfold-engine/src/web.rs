//! The HTTP client. It follows no redirect, and takes no status for an error.

use std::net::SocketAddr;
use std::time::Duration;

use ureq::config::Config;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Proxy};

/// Gives one host the addresses that were checked, so that a second look-up cannot give others.
#[derive(Debug)]
struct Pinned(String, Vec<SocketAddr>);

impl Resolver for Pinned {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        if config.proxy().is_some_and(|proxy| proxy.uri() == uri) {
            return DefaultResolver::default().resolve(uri, config, timeout);
        }
        let mut addresses = self.empty();
        self.1
            .iter()
            .filter(|_| uri.host() == Some(&self.0))
            .take(16)
            .for_each(|address| addresses.push(*address));
        if addresses.is_empty() {
            Err(ureq::Error::HostNotFound)
        } else {
            Ok(addresses)
        }
    }
}

#[cfg(target_os = "linux")]
fn tls() -> TlsConfig {
    let system = rustls_native_certs::load_native_certs().certs;
    let roots = system
        .iter()
        .map(|root| ureq::tls::Certificate::from_der(root).to_owned());
    #[expect(
        deprecated,
        reason = "the other provider adds megabytes, which every hook call would have to load"
    )]
    let provider = rustls::crypto::ring::default_provider();
    TlsConfig::builder()
        .root_certs(RootCerts::from(roots))
        .unversioned_rustls_crypto_provider(provider.into())
        .build()
}

#[cfg(not(target_os = "linux"))]
fn tls() -> TlsConfig {
    TlsConfig::builder()
        .provider(ureq::tls::TlsProvider::NativeTls)
        .root_certs(RootCerts::PlatformVerifier)
        .build()
}

/// A client for one address, whose host is reached at `addresses` or through `proxy`.
pub fn client(
    url: &url::Url,
    addresses: Vec<SocketAddr>,
    proxy: Option<Proxy>,
    timeout: Duration,
) -> Agent {
    let config = Config::builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        .proxy(proxy)
        .user_agent(concat!("pinfold/", env!("CARGO_PKG_VERSION")));
    let config = if url.scheme() == "https" {
        config.tls_config(tls())
    } else {
        config
    };
    Agent::with_parts(
        config.build(),
        DefaultConnector::default(),
        Pinned(url.host_str().unwrap_or_default().into(), addresses),
    )
}
