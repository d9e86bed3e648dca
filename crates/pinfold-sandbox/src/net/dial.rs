//! Outgoing connections. The launcher resolves an allowed name once and connects, through the
//! host's proxy if it has one.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::Engine;
use percent_encoding::percent_decode_str;
use pinfold_policy::{HostContext, NetworkPolicy, is_private};
use serde::{Deserialize, Serialize};
use url::Url;

use super::relay::loopback;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_HEAD: usize = 64 << 10;
/// The most fields that an HTTP head may have.
pub(crate) const MAX_FIELDS: usize = 256;

/// Variables that name a proxy. A confined command does not get them, since the launcher goes
/// through it instead.
pub(crate) const PROXY_VARIABLES: [&str; 6] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "HTTP_PROXY",
    "all_proxy",
    "ALL_PROXY",
];

/// Why there is no connection.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    /// The name leads to an address that the policy does not allow, or the host's proxy stands in
    /// the way.
    Forbidden(String),
    Error(i32),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Error(
            error
                .raw_os_error()
                .unwrap_or(if error.kind() == io::ErrorKind::TimedOut {
                    libc::ETIMEDOUT
                } else {
                    libc::EHOSTUNREACH
                }),
        )
    }
}

/// What the launcher's threads need of the policy.
pub(crate) struct Dialer {
    pub(crate) network: NetworkPolicy,
    /// For port 80, and for any other.
    proxies: [Option<String>; 2],
    direct: String,
}

impl Dialer {
    pub(crate) fn new(network: &NetworkPolicy, context: &HostContext) -> Self {
        let first = |names: &[&str]| {
            names
                .iter()
                .find_map(|name| context.variable(name)?.to_str())
                .map(str::to_owned)
        };
        let [secure, plain, any] = [0, 2, 4].map(|at| first(&PROXY_VARIABLES[at..at + 2]));
        let direct = first(&["no_proxy", "NO_PROXY"])
            .unwrap_or_default()
            .to_lowercase();
        Self {
            network: network.clone(),
            proxies: [plain.or(any.clone()), secure.or(any)],
            direct,
        }
    }

    pub(crate) fn proxy_for(&self, host: &str, port: u16) -> Option<&str> {
        let is_direct = self.direct.split([',', ' ']).any(|entry| {
            let name = entry
                .strip_suffix(&format!(":{port}"))
                .unwrap_or(entry)
                .trim_start_matches(['*', '.']);
            entry == "*"
                || (!name.is_empty()
                    && host
                        .strip_suffix(name)
                        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
        });
        if is_direct {
            None
        } else {
            self.proxies[usize::from(port != 80)].as_deref()
        }
    }

    /// Connects to a host that the policy allows.
    /// `is_named`: the host may be private even if no entry of the policy names it.
    pub(crate) fn dial(&self, host: &str, port: u16, is_named: bool) -> Result<TcpStream, Failure> {
        tracing::debug!(host, port, "connecting for the command");
        let may_be_private = is_named || self.network.names_exactly(host, port);
        if host == "localhost" && may_be_private {
            return Ok(connect(&loopback(port))?);
        }
        let is_loopback = host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback());
        if !is_loopback && let Some(proxy) = self.proxy_for(host, port) {
            return through(proxy, host, port).map_err(|error| {
                Failure::Forbidden(format!("The host's proxy does not take it: {error}."))
            });
        }
        let addresses: Vec<SocketAddr> = (host, port).to_socket_addrs()?.collect();
        let is_denied = |address: &SocketAddr| {
            pinfold_policy::normal_host(&address.ip().to_string()).is_some_and(|name| {
                self.network.judge(&name, port).matched == pinfold_policy::MatchKind::Denied
            })
        };
        let is_forbidden = |address: &&SocketAddr| {
            is_denied(address) || (is_private(address.ip()) && !may_be_private)
        };
        match addresses.iter().find(is_forbidden) {
            Some(address) if is_denied(address) => Err(Failure::Forbidden(format!(
                "It leads to {}, which is denied.",
                address.ip()
            ))),
            Some(address) => Err(Failure::Forbidden(format!(
                "It leads to the private address {}: name the host itself in network.allow.",
                address.ip()
            ))),
            None => Ok(connect(&addresses)?),
        }
    }
}

/// `host:port`, with an IPv6 address in brackets.
pub(crate) fn label(host: &str, port: u16) -> String {
    if host.contains(':') {
        format!("[{host}]:{port}")
    } else {
        format!("{host}:{port}")
    }
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let timeout = CONNECT_TIMEOUT / addresses.len().clamp(1, 4) as u32;
    let mut failure = io::ErrorKind::HostUnreachable.into();
    for address in addresses {
        match TcpStream::connect_timeout(address, timeout) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// A tunnel through an HTTP proxy. Any other kind is an error, never a reason to go around it.
fn through(proxy: &str, host: &str, port: u16) -> io::Result<TcpStream> {
    let proxy = Url::parse(&if proxy.contains("://") {
        proxy.into()
    } else {
        format!("http://{proxy}")
    });
    let proxy = proxy
        .ok()
        .filter(|proxy| proxy.scheme() == "http")
        .ok_or_else(|| io::Error::other("only an http:// proxy can be used"))?;
    let mut stream = connect(&proxy.socket_addrs(|| None)?)?;
    let target = label(host, port);
    let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
    if !proxy.username().is_empty() {
        let secret: Vec<u8> = percent_decode_str(&format!(
            "{}:{}",
            proxy.username(),
            proxy.password().unwrap_or_default()
        ))
        .collect();
        request += &format!(
            "Proxy-Authorization: Basic {}\r\n",
            base64::prelude::BASE64_STANDARD.encode(secret)
        );
    }
    stream.write_all((request + "\r\n").as_bytes())?;
    stream.set_read_timeout(Some(CONNECT_TIMEOUT))?;
    let head = read_head(&stream, Vec::new())?;
    stream.set_read_timeout(None)?;
    let mut fields = [httparse::EMPTY_HEADER; MAX_FIELDS];
    let mut reply = httparse::Response::new(&mut fields);
    reply.parse(&head).map_err(io::Error::other)?;
    match reply.code.unwrap_or_default() {
        200..300 => Ok(stream),
        code => Err(io::Error::other(format!(
            "HTTP/1.{} {code} {:.64}",
            reply.version.unwrap_or(1),
            reply.reason.unwrap_or_default()
        ))),
    }
}

/// Reads the rest of an HTTP head. It goes byte by byte, since what follows the head is for someone
/// else.
pub(crate) fn read_head(mut stream: &TcpStream, mut head: Vec<u8>) -> io::Result<Vec<u8>> {
    let mut byte = [0];
    while !head.ends_with(b"\r\n\r\n") {
        if head.len() >= MAX_HEAD {
            return Err(io::Error::other("the HTTP head is too long"));
        }
        stream.read_exact(&mut byte)?;
        head.extend(byte);
    }
    Ok(head)
}
