//! A request's path, in the one form that is both judged and sent.

use percent_encoding::percent_decode_str;

/// How many layers of escapes a server, and the proxies before it, may take off.
const MAX_DECODINGS: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct NormalPath {
    /// What is sent: no dot steps, no empty steps, and no needless escapes.
    pub(crate) wire: String,
    /// The same with every escape taken off, as some servers read it.
    pub(crate) decoded: String,
}

fn without_needless_escapes(step: &str) -> String {
    let mut parts = step.split('%');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let digits = part
            .get(..2)
            .filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                plain.push(byte.into());
                plain += &part[2..];
            }
            _ => plain.extend(["%", part]),
        }
    }
    plain
}

impl NormalPath {
    /// `None` if servers might not agree on where it leads.
    pub(crate) fn of(path: &str) -> Option<Self> {
        let mut steps = Vec::new();
        for step in path
            .strip_prefix('/')?
            .split('/')
            .map(without_needless_escapes)
        {
            match step.as_str() {
                "" | "." => {}
                ".." => _ = steps.pop(),
                _ => steps.push(step),
            }
        }
        if path.ends_with('/') && !steps.is_empty() {
            steps.push(String::new());
        }
        let wire = format!("/{}", steps.join("/"));
        let decode = |text: &String| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let decoded = (0..MAX_DECODINGS).fold(wire.clone(), |text, _| decode(&text));
        // Java's servers cut a step at `;`, and Windows takes a backslash for a slash.
        let is_dots =
            |step: &str| matches!(step.split(';').next().map(str::trim), Some("." | ".."));
        let is_plain = decode(&decoded) == decoded
            && !decoded.contains(|each: char| each.is_control() || each == '\\')
            && !decoded.split('/').any(is_dots);
        is_plain.then_some(Self { wire, decoded })
    }

    /// Whether this holds however the server reads the path.
    pub(crate) fn satisfies(&self, holds: impl Fn(&str) -> bool) -> bool {
        holds(&self.wire) && holds(&self.decoded)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_and_escapes_are_resolved_and_what_servers_read_differently_is_refused() {
        let wire = |path| NormalPath::of(path).map(|path| path.wire);
        for (path, expected) in [
            ("/", "/"),
            ("/a/./b//c/", "/a/b/c/"),
            ("/v1/%2e%2E/%61dmin", "/admin"),
            ("/../a", "/a"),
            ("/@s%2fp/100%", "/@s%2fp/100%"),
        ] {
            assert_eq!(wire(path).as_deref(), Some(expected));
        }
        for path in [
            "*",
            "/a/..%2fb",
            "/a/%252e%252e/b",
            "/a/..;/b",
            "/a%5c..%5cb",
            "/a%00",
            "/a/%25252525252e",
        ] {
            assert_eq!(wire(path), None, "{path}");
        }
    }
}
