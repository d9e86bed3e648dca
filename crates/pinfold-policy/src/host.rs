//! Host names, addresses, and the patterns of `[network]`.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use url::Host;

/// What every spelling of this machine's usual loopback address comes to.
pub(crate) const LOCALHOST: &str = "localhost";
/// The ports of an allowed host that names none.
const WEB_PORTS: [u16; 2] = [80, 443];

/// A host in its one spelling: a lower-case punycode name without a final dot, a bare address, or
/// `localhost`.
pub fn normal_host(text: &str) -> Option<String> {
    let address: IpAddr = match text
        .parse()
        .map(Host::Ipv6)
        .or_else(|_| Host::parse(text.trim_end_matches('.')))
        .ok()?
    {
        // A final dot that was spelled as `%2e`, or in another script, shows only now.
        Host::Domain(name) if name.ends_with('.') => return normal_host(&name),
        Host::Domain(name) => {
            return name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
                .then_some(name);
        }
        Host::Ipv4(address) => address.into(),
        Host::Ipv6(address) => address.to_canonical(),
    };
    let text = address.to_string();
    Some(
        if address.is_unspecified() || text == "127.0.0.1" || text == "::1" {
            LOCALHOST.into()
        } else {
            text
        },
    )
}

/// Whether an address is loopback, private, link-local, multicast, reserved, or that of a cloud
/// metadata service.
pub fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..128, ..]
                | [169, 254, ..]
                | [172, 16..32, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18..20, ..]
                | [168, 63, 129, 16]
        ),
        // These two prefixes carry an IPv4 address.
        IpAddr::V6(address) => match (address.segments(), address.octets()) {
            ([0x64, 0xff9b, ..], [.., a, b, c, d]) | ([0x2002, ..], [_, _, a, b, c, d, ..]) => {
                is_private([a, b, c, d].into())
            }
            ([first, ..], _) => matches!(first, 0 | 0xfc00..),
        },
    }
}

/// `host`, `*.domain` or `*`, each with an optional `:port` or `:*`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostPattern {
    /// A whole host; or an ending that starts with a dot; or empty, for every host.
    name: String,
    port: Port,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Port {
    Unstated,
    One(u16),
    Any,
}

impl HostPattern {
    /// Parses a pattern. The error is the cause alone.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('/') {
            return Err(
                "write a host and perhaps a port, such as docs.rs or db.example.com:5432, with no scheme or path"
                    .into(),
            );
        }
        let (host, port) = match text
            .rsplit_once(':')
            .filter(|(host, _)| !host.contains(':') || host.ends_with(']'))
        {
            None => (text, Port::Unstated),
            Some((host, "*")) => (host, Port::Any),
            Some((host, port)) => (
                host,
                Port::One(
                    port.parse()
                        .ok()
                        .filter(|port| *port > 0)
                        .ok_or("the port must be from 1 to 65535, or `*`")?,
                ),
            ),
        };
        let name = match host.strip_prefix("*.") {
            _ if host == "*" => Some(String::new()),
            Some(domain) => normal_host(domain).map(|domain| format!(".{domain}")),
            None => normal_host(host).filter(|name| !name.starts_with('.')),
        };
        Ok(Self {
            name: name
                .ok_or("this is no host name; the only wildcards are `*` and a leading `*.`")?,
            port,
        })
    }

    /// One host, as [`normal_host`] gives it, on one port.
    pub fn exact(host: &str, port: u16) -> Self {
        Self {
            name: host.into(),
            port: Port::One(port),
        }
    }

    /// The host, if there is no wildcard.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// One connection that it stands for.
    pub(crate) fn sample(&self) -> (&str, u16) {
        (
            &self.name,
            if let Port::One(port) = self.port {
                port
            } else {
                443
            },
        )
    }

    pub(crate) fn is_exact(&self) -> bool {
        !self.name.is_empty() && !self.name.starts_with('.')
    }

    fn matches(&self, host: &str) -> bool {
        if self.is_exact() {
            self.name == host
        } else {
            host.ends_with(&self.name)
        }
    }

    /// Whether it allows this connection.
    pub fn allows(&self, host: &str, port: u16) -> bool {
        self.matches(host)
            && if self.port == Port::Unstated {
                WEB_PORTS.contains(&port)
            } else {
                self.denies(host, port)
            }
    }

    /// A deny that names no port holds for all.
    pub(crate) fn denies(&self, host: &str, port: u16) -> bool {
        self.matches(host) && !matches!(self.port, Port::One(one) if one != port)
    }

    /// Whether it allows all that `other` does.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        match other.port {
            Port::Unstated => WEB_PORTS.iter().all(|&port| self.allows(&other.name, port)),
            Port::One(port) => self.allows(&other.name, port),
            Port::Any => self.port == Port::Any && self.matches(&other.name),
        }
    }
}

impl std::fmt::Display for HostPattern {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.name {
            name if name.contains(':') => write!(out, "[{name}]"),
            name if self.is_exact() => write!(out, "{name}"),
            ending => write!(out, "*{ending}"),
        }?;
        match self.port {
            Port::Unstated => Ok(()),
            Port::One(port) => write!(out, ":{port}"),
            Port::Any => write!(out, ":*"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_labels_and_its_own_ports() {
        let allows = |pattern, host, port| {
            HostPattern::parse(pattern)
                .unwrap()
                .allows(&normal_host(host).unwrap(), port)
        };
        assert!(
            allows("Docs.RS.", "docs.rs", 443)
                && allows("*.a.test", "x.y.a.test", 80)
                && allows("[::1]:5432", "127.0.0.1", 5432)
        );
        assert!(
            !allows("docs.rs", "docs.rs", 22)
                && !allows("*.a.test", "a.test", 80)
                && !allows("*.a.test", "xa.test", 80)
        );
        assert!(
            ["https://a.test", "a.*.test", "a.test:0", ""]
                .iter()
                .all(|text| HostPattern::parse(text).is_err())
        );
    }

    #[test]
    fn a_final_dot_is_dropped_however_it_is_spelled() {
        for dot in [".", "%2e", "%2E.", "\u{3002}", "\u{ff0e}%2e", ".\u{ad}"] {
            assert_eq!(normal_host(&format!("a.test{dot}")).unwrap(), "a.test");
            assert_eq!(normal_host(&format!("127.1{dot}{dot}")).unwrap(), LOCALHOST);
            assert_eq!(normal_host(dot), None);
        }
    }

    #[test]
    fn private_addresses_are_known_in_every_spelling() {
        let private = |text| normal_host(text).unwrap().parse().is_ok_and(is_private);
        assert!(
            [
                "169.254.169.254",
                "0xa000001",
                "::ffff:10.0.0.1",
                "64:ff9b::a9fe:a9fe",
                "fd00:ec2::254",
                "100.100.100.200"
            ]
            .into_iter()
            .all(private)
        );
        assert!(
            !["192.0.2.1", "2001:db8::1", "172.32.0.1"]
                .into_iter()
                .any(private)
        );
    }
}
