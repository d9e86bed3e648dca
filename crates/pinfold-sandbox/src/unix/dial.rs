//! The launcher's part: looks up an allowed name, once, and connects, through the host's proxy if it has one.

use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use base64::Engine;
use percent_encoding::percent_decode_str;
use pinfold_policy::{HostContext, NetworkPolicy, is_private};
use serde::{Deserialize, Serialize};
use url::Url;

use super::relay::loopback;

const PATIENCE: Duration = Duration::from_secs(15);
const MAX_PROXY_REPLY: usize = 16 << 10;

/// Variables that name a proxy. A confined command does not get them, since the launcher goes through it instead.
pub(crate) const PROXY_VARIABLES: [&str; 6] =
    ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];

/// Why there is no connection.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Failure {
    /// The name leads to an address that the policy does not allow, or the host's proxy stands in the way.
    Forbidden(String),
    Error(i32),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Error(error.raw_os_error().unwrap_or(if error.kind() == io::ErrorKind::TimedOut {
            libc::ETIMEDOUT
        } else {
            libc::EHOSTUNREACH
        }))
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
        let first = |names: &[&str]| names.iter().find_map(|name| context.variable(name)?.to_str()).map(str::to_owned);
        let [secure, plain, any] = [0, 2, 4].map(|at| first(&PROXY_VARIABLES[at..at + 2]));
        let direct = first(&["no_proxy", "NO_PROXY"]).unwrap_or_default().to_lowercase();
        Self { network: network.clone(), proxies: [plain.or(any.clone()), secure.or(any)], direct }
    }

    fn proxy_for(&self, host: &str, port: u16) -> Option<&str> {
        let is_direct = self.direct.split([',', ' ']).any(|entry| {
            let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_start_matches(['*', '.']);
            entry == "*"
                || (!name.is_empty()
                    && host.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.')))
        });
        self.proxies[usize::from(port != 80)].as_deref().filter(|_| !is_direct)
    }

    /// Connects to a host that the policy allows.
    pub(crate) fn dial(&self, host: &str, port: u16) -> Result<TcpStream, Failure> {
        if host == "localhost" {
            return Ok(connect(&loopback(port))?);
        }
        let is_loopback = host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
        if let Some(proxy) = self.proxy_for(host, port).filter(|_| !is_loopback) {
            return through(proxy, host, port)
                .map_err(|error| Failure::Forbidden(format!("The host's proxy does not take it: {error}.")));
        }
        let addresses: Vec<SocketAddr> = (host, port).to_socket_addrs()?.collect();
        let is_denied = |address: &SocketAddr| {
            pinfold_policy::normal_host(&address.ip().to_string())
                .is_some_and(|name| self.network.judge(&name, port).matched == pinfold_policy::MatchKind::Denied)
        };
        let is_forbidden = |address: &&SocketAddr| {
            is_denied(address) || (is_private(address.ip()) && !self.network.names_exactly(host, port))
        };
        match addresses.iter().find(is_forbidden) {
            Some(address) if is_denied(address) => {
                Err(Failure::Forbidden(format!("It leads to {}, which is denied.", address.ip())))
            }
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
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let patience = PATIENCE / addresses.len().clamp(1, 4) as u32;
    let mut failure = io::ErrorKind::HostUnreachable.into();
    addresses
        .iter()
        .find_map(|address| TcpStream::connect_timeout(address, patience).map_err(|error| failure = error).ok())
        .ok_or(failure)
}

/// A tunnel through an HTTP proxy. Any other kind is an error, never a reason to go around it.
fn through(proxy: &str, host: &str, port: u16) -> io::Result<TcpStream> {
    let proxy = Url::parse(&if proxy.contains("://") { proxy.into() } else { format!("http://{proxy}") });
    let proxy = proxy
        .ok()
        .filter(|proxy| proxy.scheme() == "http")
        .ok_or_else(|| io::Error::other("only an http:// proxy can be used"))?;
    let mut stream = connect(&proxy.socket_addrs(|| None)?)?;
    let target = label(host, port);
    let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
    if !proxy.username().is_empty() {
        let secret: Vec<u8> =
            percent_decode_str(&format!("{}:{}", proxy.username(), proxy.password().unwrap_or_default())).collect();
        request += &format!("Proxy-Authorization: Basic {}\r\n", base64::prelude::BASE64_STANDARD.encode(secret));
    }
    stream.write_all((request + "\r\n").as_bytes())?;
    stream.set_read_timeout(Some(PATIENCE))?;
    // Byte by byte, since what follows the header is the command's.
    let (mut reply, mut byte) = (Vec::new(), [0]);
    while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_PROXY_REPLY {
        stream.read_exact(&mut byte)?;
        reply.extend(byte);
    }
    stream.set_read_timeout(None)?;
    if reply.split(|&byte| byte == b' ').nth(1).is_some_and(|status| status.starts_with(b"2")) {
        Ok(stream)
    } else {
        Err(io::Error::other(
            String::from_utf8_lossy(&reply).lines().next().unwrap_or_default().chars().take(80).collect::<String>(),
        ))
    }
}
