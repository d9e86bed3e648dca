//! The address of a repository on another machine.

use url::Url;

use crate::host::normal_host;

/// How git reaches it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after its scheme")]
pub enum Transport {
    Http,
    Https,
    Ssh,
}

/// An address that the broker can serve. Over SSH, no part of it can pass for an option or leave
/// its quotes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Remote {
    /// How git reaches it.
    pub transport: Transport,
    /// Over SSH, it may be an alias in the person's settings.
    pub host: String,
    /// The port, if the address names one.
    pub port: Option<u16>,
    /// As the server gets it.
    pub path: String,
    user: Option<String>,
}

impl Remote {
    /// `None` for a path, `git://`, a remote helper, and whatever is not plain.
    pub fn parse(address: &str) -> Option<Self> {
        let (authority, port, path) = match address.split_once("://") {
            Some((scheme @ ("http" | "https"), _)) => {
                let url = Url::parse(address)
                    .ok()
                    .filter(|url| url.query().is_none() && url.fragment().is_none())?;
                let transport = if scheme == "http" {
                    Transport::Http
                } else {
                    Transport::Https
                };
                return Some(Self {
                    transport,
                    host: normal_host(url.host_str()?)?,
                    port: url.port(),
                    path: url.path().into(),
                    user: None,
                });
            }
            Some(("ssh" | "git+ssh" | "ssh+git", rest)) => {
                let (authority, path) = rest.split_at(rest.find('/')?);
                let path = path
                    .strip_prefix('/')
                    .filter(|path| path.starts_with('~'))
                    .unwrap_or(path);
                match authority
                    .rsplit_once(':')
                    .filter(|(_, port)| !port.ends_with(']'))
                {
                    Some((authority, port)) => (authority, Some(port.parse().ok()?), path),
                    None => (authority, None, path),
                }
            }
            Some(_) => return None,
            None => address
                .split_once(':')
                .map(|(authority, path)| (authority, None, path))?,
        };
        let (user, host) = authority
            .rsplit_once('@')
            .map_or((None, authority), |(user, host)| (Some(user), host));
        let host = host.trim_matches(['[', ']']);
        let is_name = |name: &str, also: &str| {
            !name.is_empty()
                && !name.starts_with('-')
                && name
                    .chars()
                    .all(|each| each.is_ascii_alphanumeric() || also.contains(each))
        };
        let is_plain = is_name(host, "-_.:")
            && user.is_none_or(|user| is_name(user, "-_.@+"))
            && Self::is_plain_path(path);
        is_plain.then(|| Self {
            transport: Transport::Ssh,
            host: host.into(),
            port,
            path: path.into(),
            user: user.map(Into::into),
        })
    }

    /// Whether a path stays one word in single quotes on the server.
    pub fn is_plain_path(path: &str) -> bool {
        !path.is_empty()
            && !path.starts_with(['-', ':'])
            && !path.contains(|each: char| each.is_control() || "'\\!".contains(each))
    }

    /// What `ssh` is given: `host` or `user@host`.
    pub fn destination(&self) -> String {
        match &self.user {
            Some(user) => format!("{user}@{}", self.host),
            None => self.host.clone(),
        }
    }

    /// The host in its one spelling, and the port that a client connects to.
    pub fn endpoint(&self) -> (String, u16) {
        let usual = match self.transport {
            Transport::Http => 80,
            Transport::Https => 443,
            Transport::Ssh => 22,
        };
        (
            normal_host(&self.host).unwrap_or_default(),
            self.port.unwrap_or(usual),
        )
    }

    /// `owner/name`, if its path has the shape that forges give one.
    pub fn repository(&self) -> Option<&str> {
        let path = self.path.trim_matches('/');
        Some(path.strip_suffix(".git").unwrap_or(path))
            .filter(|path| path.matches('/').count() == 1)
    }
}

/// The host of an address that the broker can serve, in lower case.
pub fn host_of(address: &str) -> Option<String> {
    Some(Remote::parse(address)?.host.to_lowercase())
}

/// `address` without the user name and password, if it is a web address that has them.
pub fn without_login(address: &str) -> String {
    match address.split_once("://") {
        Some((scheme, rest)) if scheme.ends_with("http") || scheme.ends_with("https") => {
            let login = rest
                .split('/')
                .next()
                .and_then(|authority| authority.rfind('@'));
            format!("{scheme}://{}", &rest[login.map_or(0, |at| at + 1)..])
        }
        _ => address.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_git_reads_it_and_none_passes_for_an_option() {
        let parts = |address| {
            Remote::parse(address).map(|remote| (remote.destination(), remote.port, remote.path))
        };
        assert_eq!(
            parts("git@work:a/b.git"),
            Some(("git@work".into(), None, "a/b.git".into()))
        );
        assert_eq!(
            parts("ssh://me@a.test:2222/~me/r"),
            Some(("me@a.test".into(), Some(2222), "~me/r".into()))
        );
        assert_eq!(
            parts("https://me:dummy@A.test/r.git"),
            Some(("a.test".into(), None, "/r.git".into()))
        );
        for address in [
            "../r",
            "/a:b",
            "file:///r",
            "git://a.test/r",
            "ext::sh -c x",
            "-oProxyCommand=x:r",
            "ssh://-x/r",
            "a:-r",
            "a:r'; x '",
            "a$(x):r",
        ] {
            assert_eq!(parts(address), None, "{address}");
        }
    }
}
