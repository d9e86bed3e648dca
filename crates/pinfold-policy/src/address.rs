//! Web addresses, brought to one spelling in rules and targets alike.

use std::fmt;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use url::Url;

use crate::glob::Segment;

/// What stays escaped in a path step once it has been decoded.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'%')
    .add(b'/')
    .add(b'\\')
    .add(b'?')
    .add(b'#')
    .add(b'*');

/// An `http` or `https` address in its one spelling: the host in lower-case punycode without a
/// final dot, no default port, no needless escapes, no dot or empty steps, and no query or
/// fragment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    scheme: String,
    host: String,
    /// Empty for the scheme's default.
    port: String,
    path: Vec<String>,
}

impl Address {
    /// Parses a target. The error is the cause alone, and never repeats the address, which may hold
    /// a password.
    pub fn parse(text: &str) -> Result<Self, String> {
        let url = web_url(text)?;
        Ok(Self::with_path(
            &url,
            path_steps(&url).map(plain_step).collect(),
        ))
    }

    fn with_path(url: &Url, path: Vec<String>) -> Self {
        let host = url
            .host_str()
            .unwrap_or_default()
            .trim_end_matches('.')
            .to_owned();
        let port = url.port().map(|port| port.to_string()).unwrap_or_default();
        Self {
            scheme: url.scheme().to_owned(),
            host,
            port,
            path,
        }
    }

    /// The host as a connection names it, and the port.
    pub fn endpoint(&self) -> Option<(String, u16)> {
        let usual = if self.scheme == "https" { 443 } else { 80 };
        Some((
            crate::host::normal_host(&self.host)?,
            self.port.parse().unwrap_or(usual),
        ))
    }

    /// Whether the host is plainly this machine or on a private network. No name is looked up.
    pub fn is_private(&self) -> bool {
        match self.host.trim_matches(['[', ']']).parse() {
            Ok(address) => crate::host::is_private(address),
            Err(_) => self.host.rsplit('.').next() == Some("localhost"),
        }
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &[u8]> {
        [&self.scheme, &self.host, &self.port]
            .into_iter()
            .chain(&self.path)
            .map(String::as_bytes)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.port.is_empty() { "" } else { ":" };
        write!(
            out,
            "{}://{}{colon}{}/{}",
            self.scheme,
            self.host,
            self.port,
            self.path.join("/")
        )
    }
}

fn web_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| match error {
        url::ParseError::RelativeUrlWithoutBase => {
            "the address must start with http:// or https://".to_owned()
        }
        error => format!("the address is not valid ({error})"),
    })?;
    // Other parsers read `https:host` and a backslash differently, and could reach another host
    // than the one judged.
    let before_query = text.trim().split(['?', '#']).next().unwrap_or_default();
    if !matches!(url.scheme(), "http" | "https") || !before_query.contains("://") {
        return Err("the address must start with http:// or https://".into());
    }
    if before_query.contains('\\') {
        return Err("the address holds a backslash".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("the address carries a user name or password".into());
    }
    if url
        .host_str()
        .is_none_or(|host| host.trim_end_matches('.').is_empty())
    {
        return Err("the address has no host".into());
    }
    Ok(url)
}

fn path_steps(url: &Url) -> impl Iterator<Item = &str> {
    url.path().split('/').filter(|step| !step.is_empty())
}

fn plain_step(step: &str) -> String {
    percent_encode(&percent_decode_str(step).collect::<Vec<u8>>(), ESCAPED).to_string()
}

/// The pattern of a `Url` rule.
pub(crate) fn pattern(text: &str) -> Result<Vec<Segment>, String> {
    // A `?` would start the query, so it crosses the URL parser as a character that no rule holds.
    const ONE_CHARACTER: &str = "%00";
    let (origin, path) = text
        .match_indices('/')
        .nth(2)
        .map_or((text, ""), |(at, _)| text.split_at(at));
    let (origin, any_port) = origin
        .strip_suffix(":*")
        .map_or((origin, false), |origin| (origin, true));
    if origin.contains('?')
        || path
            .split_once('?')
            .is_some_and(|(_, query)| query.contains('='))
    {
        return Err("a query is never matched: leave it out".into());
    }
    let url = web_url(&format!("{origin}{}", path.replace('?', ONE_CHARACTER)))?;
    let Address {
        scheme, host, port, ..
    } = Address::with_path(&url, Vec::new());
    let port = if any_port {
        Segment::name("*")
    } else {
        Segment::literal(port)
    };
    let mut segments = vec![Segment::literal(scheme), Segment::name(&host), port];
    for step in path_steps(&url) {
        let plain: Vec<String> = step.split('*').map(plain_step).collect();
        Segment::push_part(&mut segments, &plain.join("*").replace(ONE_CHARACTER, "?"))?;
    }
    Ok(segments)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::matcher::Matcher;

    fn covers(rule: &str, target: &str) -> bool {
        let mut matcher = Matcher::default();
        matcher.insert([], &pattern(rule).unwrap(), 0);
        matcher
            .matches(&matcher.walk(Address::parse(target).unwrap().steps()))
            .count()
            == 1
    }

    #[test]
    fn a_rule_is_normalised_like_its_target() {
        assert!(covers(
            "HTTPS://Bücher.Example:443/a/../b%2dc/**",
            "https://xn--bcher-kva.example./b-c/d?q#f"
        ));
        assert!(covers(
            "https://a.test/private/**",
            "https://a.test//%70rivate/x"
        ));
        assert!(covers(
            "https://a.test/é ü/v?",
            "https://a.test/%C3%A9%20%c3%bc/v2"
        ));
        assert!(!covers(
            "https://a.test/Private/**",
            "https://a.test/private/x"
        ));
    }

    #[test]
    fn a_wild_host_stays_within_the_host() {
        assert!(covers("https://*.a.test/**", "https://x.y.a.test/"));
        assert!(!covers("https://*.a.test/**", "https://b.test/x.a.test/"));
        assert!(!covers("https://*.a.test/**", "https://x.a.test:8443/"));
        assert!(covers("http://localhost:*/**", "http://localhost:8443/"));
    }

    #[test]
    fn an_address_that_parsers_disagree_on_is_refused() {
        for text in [
            "https://a.test\\@b.test/",
            "https:a.test",
            "https://me:word@a.test/",
            "ftp://a.test/",
            "a.test",
        ] {
            assert!(
                !Address::parse(text).unwrap_err().contains("word@"),
                "{text}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), cases: 2000, ..ProptestConfig::default() })]
        #[test]
        fn normalising_twice_changes_nothing(
            text in "(http|HTTPS)://[a-cA-Cü]{1,4}(\\.[a-c]{1,3}){0,2}\\.?(:(80|443|81))?(/(\\.|\\.\\.|%2e|%2F|%25|%41|[a-bé *%{\"]){0,3}){0,5}(\\?x)?",
        ) {
            let once = Address::parse(&text).unwrap();
            prop_assert_eq!(&Address::parse(&once.to_string()).unwrap(), &once);
            prop_assert!(covers(&once.to_string(), &text));
        }
    }
}
